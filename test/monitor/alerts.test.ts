import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createCluster } from '../../src/index.js';
import { connectThrift } from '../../src/thrift/index.js';
import { pass, useFakeClock } from '../support/fakes.js';
import { freePort, until } from '../support/loopback.js';
import { Lab } from '../thrift/servers.js';
import { attach, captureLog, closing, labServer, plainPool, switchedPool, traffic } from './support.js';

async function alertsOf(pool, options) {
  const alerts = [];
  await attach([pool], { type: 'alerts', console: false, onAlert: (alert) => alerts.push(alert), ...options });
  return alerts;
}

const story = (alerts) => alerts.map(({ state, kind, node }) => [state, kind, node].filter(Boolean).join(' '));

describe('alerts', () => {
  useFakeClock();

  it('stay silent for a pool that is busy but keeps up', async () => {
    const pool = plainPool({ max: 4 });
    const alerts = await alertsOf(pool);
    const caller = () => pool.use(() => new Promise((resolve) => setTimeout(resolve, 7))).then(caller, () => {});
    for (let i = 0; i < 12; i++) void caller();
    await pass(20_000);
    expect(pool.stats().waiting).toBeGreaterThan(0);
    expect(alerts).toEqual([]);
  });

  it('fire once for an outage with no traffic, and resolve once', async () => {
    const { pool, stop, start } = switchedPool({ name: 'orders' });
    await pool.start();
    const alerts = await alertsOf(pool);
    stop();
    await pass(120_000);
    expect(alerts).toMatchObject([
      { pool: 'orders', message: 'unreachable: connect ECONNREFUSED', hint: expect.stringMatching(/Nothing listens/) },
    ]);
    start();
    await pass(60_000);
    expect(story(alerts)).toEqual(['firing unreachable', 'resolved unreachable']);
  });

  it('notice within seconds that a service with no connection has gone', async () => {
    const { pool, stop } = switchedPool({ idleTimeoutMs: 1000 });
    await pool.start();
    const alerts = await alertsOf(pool);
    await pass(3000);
    expect(pool.stats().size).toBe(0);
    stop();
    await pass(12_000);
    expect(story(alerts)).toEqual(['firing unreachable']);
  });

  it('do not follow an outage with alerts for what failed during it', async () => {
    const { pool, stop, start } = switchedPool({ min: 8, acquireTimeoutMs: 20 });
    const alerts = await alertsOf(pool);
    traffic(pool, { everyMs: 20, holdMs: 5 });
    await pass(2100);
    stop();
    await pass(10_000);
    start();
    await pass(60_000);
    expect(pool.stats().timeouts).toBeGreaterThan(0);
    expect(story(alerts)).toEqual(['firing unreachable', 'resolved unreachable']);
  });

  it('name a node that is set aside, but not its dead connections, nor each node of a service that is all down', async () => {
    const { pool, stop, start } = switchedPool({ nodes: ['a', 'b'], min: 8 }, createCluster);
    await pool.start();
    const alerts = await alertsOf(pool);
    stop('b');
    await pass(5000);
    start('b');
    await pass(10_000);
    expect(story(alerts)).toEqual(['firing nodeSetAside b', 'resolved nodeSetAside b']);
    expect(alerts[0].hint).toContain('Nothing listens');
    // A tick falls between the two.
    await pass(900);
    stop('a');
    await pass(200);
    stop('b');
    await pass(15_000);
    expect(story(alerts.slice(2))).toEqual(['firing unreachable']);
  });

  it("do not count a node's dead connections when a tick falls before it is found to be down", async () => {
    const { pool, stop } = switchedPool({ nodes: ['a', 'b'], min: 8 }, createCluster);
    await pool.start();
    const alerts = await alertsOf(pool);
    await pass(999);
    stop('b', { connectMs: 100 });
    await pass(10_000);
    expect(story(alerts)).toEqual(['firing nodeSetAside b']);
  });

  it('tell a pool that is too small', async () => {
    const pool = plainPool({ max: 4, acquireTimeoutMs: 500 });
    const alerts = await alertsOf(pool);
    const pace = traffic(pool, { everyMs: 97, holdMs: 50 });
    await pass(20_000);
    pace.everyMs = 7;
    await pass(15_000);
    expect(story(alerts)).toEqual(['firing timeouts', 'firing longQueue']);
    for (const alert of alerts)
      expect(alert).toMatchObject({
        diagnosis: 'poolTooSmall',
        hint: expect.stringMatching(/leases last 5\d ms, much as usual/),
      });
    pace.everyMs = 97;
    await pass(40_000);
    expect(story(alerts.slice(2))).toEqual(['resolved longQueue', 'resolved timeouts']);
  });

  it.each([0, 300, 600, 900])('tell a server that turns slow %i ms into a second', async (offsetMs) => {
    const pool = plainPool({ max: 4, acquireTimeoutMs: 100 });
    const alerts = await alertsOf(pool);
    const pace = traffic(pool, { everyMs: 13, holdMs: 10 });
    await pass(20_000 + offsetMs);
    pace.holdMs = 200;
    await pass(4000);
    expect(alerts).toMatchObject([{ kind: 'timeouts', diagnosis: 'serverSlow' }]);
  });

  it('tell leaked leases, with where they were taken, and resolve when they come back', async () => {
    const pool = plainPool({ max: 1, leakAfterMs: 2000, captureStacks: true });
    const alerts = await alertsOf(pool);
    const forgetful = () => pool.acquire();
    const lease = await forgetful();
    pool.acquire().catch(() => {});
    await pass(8000);
    expect(story(alerts)).toEqual(['firing leak', 'firing timeouts']);
    expect(alerts.map(({ diagnosis }) => diagnosis)).toEqual(['leasesLeaked', 'leasesLeaked']);
    expect(alerts[0].message).toMatch(/^1 lease held past leakAfterMs, taken at forgetful/);
    lease.release();
    await pass(3000);
    expect(story(alerts).at(-1)).toBe('resolved leak');
  });

  it('give no verdict where a leak and a frozen server look alike', async () => {
    const pool = plainPool({ max: 1, acquireTimeoutMs: 2000 });
    const alerts = await alertsOf(pool);
    await pool.acquire();
    pool.acquire().catch(() => {});
    await pass(5000);
    expect(alerts[0].hint).toMatch(/either the server has stopped answering, or an acquire/);
    expect(alerts[0].diagnosis).toBeUndefined();
  });

  it.each([
    [100, 2],
    [700, 1],
    [1500, 2],
    [5000, 2],
  ])(
    'do not blame the server for a nested borrow that waits %i ms, with a caller every %i',
    async (acquireTimeoutMs, everyMs) => {
      const pool = plainPool({ max: 4, acquireTimeoutMs, captureStacks: true });
      const told = [];
      const monitoring = await attach([pool], { type: 'alerts', console: false, onAlert: (alert) => told.push(alert) });
      const calm = traffic(pool, { everyMs: 13, holdMs: 10 });
      await pass(20_000);
      calm.stop();
      const work = () => new Promise((resolve) => setTimeout(resolve, 10));
      const nesting = () => pool.use(() => work().then(() => pool.use(work)));
      const arrivals = setInterval(() => nesting().catch(() => {}), everyMs);
      for (let second = 0; second < 15; second++) {
        await pass(1000);
        told.push(...monitoring.alerts());
      }
      clearInterval(arrivals);
      expect(told.flatMap(({ diagnosis }) => diagnosis ?? [])).toEqual([]);
      expect(told[0].hint).toMatch(/may be waiting on this same pool.*taken at nesting/);
    },
  );

  it('tell a pool that cannot grow', async () => {
    let room = 1;
    const pool = plainPool({
      acquireTimeoutMs: 500,
      create: () => (room-- > 0 ? {} : Promise.reject(new Error('too many clients'))),
    });
    const alerts = await alertsOf(pool);
    traffic(pool, { everyMs: 20, holdMs: 100 });
    await pass(4000);
    expect(alerts).toMatchObject([{ kind: 'timeouts', diagnosis: 'cannotConnect' }]);
    expect(alerts[0].hint).toContain('too many clients');
  });

  it('keep their figures up to date while open, and their worst once resolved', async () => {
    const pool = plainPool({ max: 1, acquireTimeoutMs: 50 });
    const lease = await pool.acquire();
    const told = [];
    const monitoring = await attach([pool], { type: 'alerts', console: false, onAlert: (alert) => told.push(alert) });
    const now = () => monitoring.alerts().map(({ message }) => message);
    const pace = traffic(pool, { everyMs: 100, holdMs: 1 });
    await pass(40_000);
    expect(now()).toEqual(['300 callers timed out within 30 s']);
    pace.stop();
    lease.release();
    await pass(20_000);
    expect(now()).toEqual(['100 callers timed out within 30 s']);
    await pass(20_000);
    expect(told.map(({ message }) => Number.parseInt(message))).toEqual([20, 300]);
  });

  it('fire for a full queue', async () => {
    const pool = plainPool({ max: 1, maxWaiting: 0 });
    const alerts = await alertsOf(pool);
    traffic(pool, { everyMs: 20, holdMs: 100 });
    await pass(4000);
    expect(story(alerts)).toEqual(['firing queueFull']);
  });

  it('fire for many dead connections, not for a few', async () => {
    const pool = plainPool({ validateOnReturn: true, validate: () => false });
    const alerts = await alertsOf(pool);
    for (let i = 0; i < 4; i++) await Promise.all([pool.use(() => {}), pass(1000)]);
    expect(alerts).toEqual([]);
    await Promise.all([pool.use(() => {}), pass(40_000)]);
    expect(story(alerts)).toEqual(['firing deadConnections', 'resolved deadConnections']);
  });
});

it('alerts for calls that keep failing on a real server, but not for declared exceptions', async () => {
  const server = await labServer();
  const [failing, refusing] = await Promise.all(
    [0, 1].map(async () => closing(await connectThrift({ nodes: server.address }))),
  );
  const [alerts, none] = await Promise.all([failing, refusing].map((service) => alertsOf(service, { windowMs: 3000 })));
  for (let i = 0; i < 10; i++)
    await Promise.allSettled([failing.client(Lab).refuse(0), refusing.client(Lab).refuse(1)]);
  await until(() => alerts.length === 2, 20_000);
  expect(story(alerts)).toEqual(['firing callsFailing', 'resolved callsFailing']);
  expect(alerts[0].message).toContain('10 of 10 calls failed within 3 s; the last was refuse, with SERVER_ERROR');
  // The server's own words may quote the call's values.
  expect(JSON.stringify(alerts)).not.toContain('out of order');
  expect(none).toEqual([]);
});

describe('a webhook', () => {
  async function hook(answer) {
    const posts = [];
    const server = createServer(async (request, response) => {
      posts.push({ path: request.url, type: request.headers['content-type'], body: await json(request) });
      answer(response, posts.length);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return { posts, webhook: `http://127.0.0.1:${server.address().port}/T0KEN` };
  }

  async function outage(webhook, name = 'orders') {
    const switched = switchedPool({ name });
    await switched.pool.start();
    const monitoring = await attach([switched.pool], { type: 'alerts', console: false, webhook });
    switched.stop();
    return { ...switched, monitoring };
  }

  it('is sent each alert in order, again after a 503, with markup escaped in its chat text', async () => {
    const { posts, webhook } = await hook((response, count) => response.writeHead(count === 1 ? 503 : 204).end());
    const { start } = await outage(webhook, '<!channel>');
    await until(() => posts.length > 0);
    start();
    await until(() => posts.length === 3);
    expect(posts.map(({ body }) => body.state)).toEqual(['firing', 'firing', 'resolved']);
    expect(posts[1]).toMatchObject({
      path: '/T0KEN',
      type: 'application/json',
      body: { pool: '<!channel>', kind: 'unreachable' },
    });
    expect(posts[1].body.text).toMatch(/^ALERT "&lt;!channel&gt;": unreachable/);
  });

  it('that hangs holds up neither calls nor closing', async () => {
    captureLog();
    const { posts, webhook } = await hook(() => {});
    const { pool, start, monitoring } = await outage(webhook);
    await until(() => posts.length > 0);
    start();
    expect(await pool.use(() => 1)).toBe(1);
    await monitoring.close();
    expect(posts).toHaveLength(1);
  });

  it.each(['status 404', 'ECONNREFUSED'])('that fails with %s is reported without its URL', async (why) => {
    const lines = captureLog();
    const { webhook } = await hook((response) => response.writeHead(404).end());
    const { monitoring } = await outage(
      why === 'ECONNREFUSED' ? `http://127.0.0.1:${await freePort()}/T0KEN` : webhook,
    );
    await until(() => monitoring.alerts().length > 0);
    await monitoring.close();
    expect(lines).toEqual([`alerts: an alert did not reach the webhook (${why}); not said again until one does`]);
    expect(inspect(monitoring, { depth: null, showHidden: true, getters: true })).not.toContain('T0KEN');
  });
});
