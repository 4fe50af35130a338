import { once } from 'node:events';
import { createServer, get } from 'node:http';
import Fastify from 'fastify';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createCluster } from '../../src/index.js';
import { connectKudu } from '../../src/kudu/index.js';
import { attachMonitors } from '../../src/monitor/index.js';
import { connectThrift } from '../../src/thrift/index.js';
import * as kudu from '../kudu/servers.js';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { Lab } from '../thrift/servers.js';
import { attach, captureLog, closing, labServer, NASTY, plainPool, switchedPool, textAt } from './support.js';

const HTTP = { type: 'http', port: 0 };
const statusOf = async (url, init) => (await fetch(url, init)).status;

describe('the http monitor', () => {
  it('answers 503 for an outage with no traffic, and 200 again after it', async () => {
    const { pool, stop, start } = switchedPool({ name: 'Orders' });
    await pool.start();
    const { url } = await attach([pool, plainPool({ name: NASTY })], HTTP);
    const statuses = () =>
      Promise.all(['', '/orders', `/${encodeURIComponent(NASTY)}`].map((path) => statusOf(`${url}health${path}`)));
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
    expect(await statuses()).toEqual([200, 200, 200]);
    stop();
    await until(() => pool.stats().down);
    expect(await statuses()).toEqual([503, 503, 200]);
    start();
    await until(() => !pool.stats().down);
    expect(await statuses()).toEqual([200, 200, 200]);
  });

  it('lists a lazy service and a dead node, and fails for neither', async () => {
    const lazy = switchedPool({ name: 'lazy' });
    const cluster = switchedPool({ name: 'many', nodes: ['a', 'b'] }, createCluster);
    lazy.stop();
    cluster.stop('b');
    await Promise.allSettled([lazy.pool.start(), cluster.pool.start()]);
    await until(() => cluster.pool.stats().nodes[1].down);
    const { url } = await attach([lazy.pool, cluster.pool], HTTP, { lazy: ['lazy'] });
    const response = await fetch(`${url}health`);
    expect(response.status).toBe(200);
    expect((await response.json()).services).toMatchObject([
      { name: 'lazy', healthy: false, lazy: true },
      {
        name: 'many',
        healthy: true,
        nodes: [
          { node: 'a', healthy: true },
          { node: 'b', healthy: false },
        ],
      },
    ]);
    expect(await statusOf(`${url}health/lazy`)).toBe(503);
  });

  it('gives the figures at /stats, is read-only, and knows no other path', async () => {
    const pool = plainPool();
    await pool.acquire();
    const { url } = await attach([pool], HTTP);
    expect(JSON.parse(await textAt(`${url}stats`))).toEqual([
      { ...pool.stats(), state: 'well', reason: 'no sign of trouble' },
    ]);
    expect(await statusOf(`${url}health?x=1`, { method: 'HEAD' })).toBe(200);
    expect(await statusOf(`${url}stats`, { method: 'POST' })).toBe(405);
    for (const path of ['nope', 'health/nope', 'health/%E0%', 'constructor'])
      expect(await statusOf(url + path)).toBe(404);
    expect(await statusOf(`${url}live?from=-1e999&whole=x,1:-1e99,0:NaN,:::`)).toBe(200);
  });

  it.each([
    ['localhost:1234', 200],
    ['[::1]:9464', 200],
    ['Pools.Example', 200],
    ['other.example', 403],
    ['127.0.0.1.other.example', 403],
    ['localhost.other.example:80', 403],
  ])('answers the Host header %s with %i', async (host, status) => {
    const { url } = await attach([plainPool()], { ...HTTP, allowedHosts: 'pools.example' });
    const [response] = await once(get(`${url}stats`, { headers: { host } }), 'response');
    expect(response.resume().statusCode).toBe(status);
  });

  it("keeps a server's words, which may quote a call, out of every answer, and leaves them to the log", async () => {
    const lines = captureLog();
    const service = closing(await connectThrift({ nodes: (await labServer()).address }));
    const monitoring = await attach([service], ['console', HTTP]);
    await Promise.allSettled(times(10, () => service.client(Lab).refuse(0)));
    await until(() => monitoring.alerts().length > 0);
    const answers = await Promise.all(
      ['live', 'health', 'stats', 'metrics'].map((path) => textAt(monitoring.url + path)),
    );
    expect(answers[0]).toContain('refuse failed with SERVER_ERROR (UNKNOWN)');
    expect(answers.join()).not.toContain('out of order');
    expect(lines.join()).toContain('out of order');
  });

  it('answers 503 for a frozen Thrift server that has a ping, with no traffic', async () => {
    const server = await labServer();
    const pool = { createTimeoutMs: 1000, validateTimeoutMs: 1000 };
    const { url } = await attach([closing(await connectThrift({ nodes: server.address, ping: 'whoami', pool }))], HTTP);
    expect(await statusOf(`${url}health`)).toBe(200);
    server.freeze();
    await expect.poll(() => statusOf(`${url}health`), { timeout: 50_000, interval: 250 }).toBe(503);
  }, 60_000);

  it('outlives a response that can no longer be written', async () => {
    const { handler } = await attach([plainPool()], { type: 'http', listen: false });
    const writeHead = vi.fn(() => {
      throw new Error('already ended');
    });
    // An unhandled rejection would fail the run.
    handler({ method: 'GET', url: '/' }, { writeHead });
    await until(() => writeHead.mock.results[0]?.type === 'throw');
  });

  it('says that its port is taken and closes the other monitors, and frees the port when it closes', async () => {
    const first = await attach([plainPool()], HTTP);
    const again = { type: 'http', port: Number(new URL(first.url).port) };
    const other = { close: vi.fn() };
    await expect(attachMonitors([plainPool()], [other, again])).rejects.toThrow(
      /cannot listen on 127.0.0.1:\d+: .*EADDRINUSE/,
    );
    expect(other.close).toHaveBeenCalled();
    await fetch(first.url);
    await first.close();
    expect((await attach([plainPool()], again)).url).toBe(first.url);
  });

  it("can be mounted in Node's server, and passes other paths on", async () => {
    const { url, handler } = await attach([plainPool()], { type: 'http', listen: false, basePath: '/pools' });
    const server = createServer((request, response) => handler(request, response, () => response.end('mine')));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const root = `http://127.0.0.1:${server.address().port}`;
    expect(url).toBeUndefined();
    expect(await textAt(`${root}/pools/metrics`)).toContain('millpond_up{pool="pool"} 1');
    expect(await textAt(`${root}/pools`)).toContain('<title>millpond');
    for (const path of ['/metrics', '/poolside']) expect(await textAt(root + path)).toBe('mine');
  });

  it('can be mounted in Fastify', async () => {
    const { handler } = await attach([plainPool()], { type: 'http', listen: false, basePath: '/pools' });
    const app = Fastify().get('/pools*', (request, reply) => handler(request.raw, reply.hijack().raw));
    expect((await app.inject('/pools/health')).json()).toMatchObject({ healthy: true });
  });
});

describeNeeding('the health of a real Kudu', kudu.missing, () => {
  it('follows an outage and a recovery with no traffic', async () => {
    const cluster = await kudu.startCluster();
    onTestFinished(() => cluster.stop());
    const { url } = await attach([closing(await connectKudu({ masters: cluster.addresses }))], HTTP);
    const answers = (status) => until(async () => (await statusOf(`${url}health/kudu`)) === status, 30_000);
    await answers(200);
    await Promise.all([...cluster.masters, ...cluster.tabletServers].map((server) => server.kill()));
    await answers(503);
    await cluster.masters[0].restart();
    await answers(200);
  }, 90_000);
});
