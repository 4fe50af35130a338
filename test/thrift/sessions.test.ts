import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connectThrift } from '../../src/thrift/index.js';
import { failureOf, times } from '../support/common.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { until } from '../support/loopback.js';
import { open, proxyTo, serve } from './rig.js';
import { Lab, missing } from './servers.js';

const QUICK = { createTimeoutMs: 300, validateTimeoutMs: 300, createAttempts: 1 };

describe('ping', () => {
  it('proves a Thrift server at start-up, and is not counted as a call', async () => {
    const { service } = await open(await serve(), { ping: 'whoami' });
    expect(service.stats()).toMatchObject({ size: 1, calls: 0 });
  });

  it('knows the name of a multiplexed service', async () => {
    const multiplexed = { multiplexedName: 'Lab' };
    const { lab } = await open(await serve(multiplexed), { ping: 'whoami', ...multiplexed });
    expect(await lab.add(1, 2)).toBe(3);
  });

  it('fails start-up on a frozen server, and on a port that speaks something else', async () => {
    const frozen = await serve();
    frozen.freeze();
    const other = createServer((socket) =>
      socket.on('error', () => {}).on('data', () => socket.write('-ERR unknown\r\n')),
    );
    await once(other.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void other.close());
    for (const nodes of [frozen.address, `127.0.0.1:${other.address().port}`]) {
      expect(await failureOf(connectThrift({ nodes, ping: 'whoami', pool: QUICK }))).toMatchObject({
        code: 'CONNECT_FAILED',
      });
    }
  });

  it('names a method that the server lacks, and does not try again', async ({ skip }) => {
    // The stock Node server sends no type with its exception.
    skip(missing('python') !== undefined, missing('python'));
    const proxy = await proxyTo(await serve({ runtime: 'python' }));
    const error = await failureOf(connectThrift({ nodes: proxy.address, ping: 'getStatus' }));
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('no method "getStatus"') });
    expect(proxy.accepted).toBe(1);
  });

  it('shows a server that freezes while idle as down, and as up once it thaws', async () => {
    const server = await serve();
    const { service } = await open(server, { ping: 'whoami', pool: { ...QUICK, min: 1, keepaliveMs: 50 } });
    server.freeze();
    await until(() => service.stats().down);
    server.thaw();
    await until(() => !service.stats().down);
  });
});

describe('a session', () => {
  /** Each connection's state is its number among the logins that the server has seen. */
  const counting = {
    open: (connection) => connection.client(Lab).bump('logins'),
    close: (connection, state) => connection.client(Lab).bump(`logout ${state}`),
  };

  it('is opened once for each connection, reaches leases, and is closed with its state', async () => {
    const server = await serve();
    const { service, lab } = await open(server, { session: counting, pool: { max: 2 } });
    const leases = await Promise.all(times(2, () => service.acquire(Lab)));
    expect(new Set(leases.map(({ state }) => state))).toEqual(new Set([1, 2]));
    leases[1].release();
    expect(await service.use(Lab, (_, state) => state)).toBe(leases[1].state);
    leases[0].release();
    expect(await lab.count('logins')).toBe(2);
    await service.close();
    const { lab: witness } = await open(server);
    expect([await witness.count('logout 1'), await witness.count('logout 2')]).toEqual([1, 1]);
  });

  it('is opened on the new connection before an idempotent call is repeated', async () => {
    const proxy = await proxyTo(await serve());
    const { lab } = await open(proxy, { session: counting, idempotent: ['count'] });
    proxy.inject('cutReply');
    expect(await lab.count('logins')).toBe(2);
  });

  it('is replaced unseen when its check fails', async () => {
    const dead = new Set();
    const session = { ...counting, check: (_, state) => !dead.has(state) };
    const { service } = await open(await serve(), { session, pool: { validateAfterIdleMs: 0 } });
    await service.use(Lab, (_, state) => dead.add(state));
    await until(() => service.use(Lab, (_, state) => !dead.has(state)));
    expect(service.stats()).toMatchObject({ invalid: 1, failedCalls: 0 });
  });

  it.each([
    ['throws', () => Promise.reject(new Error('no such user')), /no such user/],
    ['hangs', () => new Promise(() => {}), /300 ms/],
  ])('fails start-up and leaves no socket if open %s', async (_, login, message) => {
    const proxy = await proxyTo(await serve());
    const error = await failureOf(connectThrift({ nodes: proxy.address, session: { open: login }, pool: QUICK }));
    expect(error).toMatchObject({ code: 'CONNECT_FAILED', message: expect.stringMatching(message) });
    await until(() => proxy.pairs.size === 0);
  });

  it('loses its socket even if close hangs', async () => {
    const proxy = await proxyTo(await serve());
    const { service } = await open(proxy, {
      session: { close: () => new Promise(() => {}) },
      pool: { destroyTimeoutMs: 50 },
    });
    await service.close();
    await until(() => proxy.pairs.size === 0);
  });

  it('can log in while the queue is full', async () => {
    const { lab } = await open(await serve(), { session: counting, lazy: true, pool: { maxWaiting: 3 } });
    expect(await Promise.all(times(3, (n) => lab.add(n, 1)))).toEqual([1, 2, 3]);
  });

  it('outlives its lifetime for as long as it is leased', async () => {
    const { service } = await open(await serve(), { session: counting, pool: { maxLifetimeMs: 200 } });
    const logouts = await service.use(Lab, async (client, state) => {
      await client.sleep(400);
      return client.count(`logout ${state}`);
    });
    expect(logouts).toBe(0);
  });

  it('runs as its page shows', async () => {
    const { address } = await serve();
    const before = `import Lab from './test/thrift/gen-nodejs/Lab.js';
      const Store = Lab;`;
    const replace = {
      '127.0.0.1:9090': address,
      "login('app', process.env.PASSWORD)": "bump('logins')",
      'isAlive(handle)': 'whoami()',
      'logout(handle)': 'whoami()',
      "read(handle, 'key')": 'add(handle, 1)',
    };
    expect(await runExamples(examplesIn('docs/sessions.md'), { before, replace })).toBe('2');
  });
});
