import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createServer as createTlsServer } from 'node:tls';
import { inspect } from 'node:util';
import { connectGridDB } from 'millpond/griddb';
import { expect, it, onTestFinished } from 'vitest';
import { failureOf } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { runScript } from '../support/script.js';
import { certificate, missing as missingTool } from '../thrift/toolchain.js';
import { griddbTests } from './harness.js';
import { ITEMS, item, items } from './samples.js';
import { LOGIN, missing } from './server.js';
import { failure } from './stand-in.js';

/** Rows with blobs are asked for one by one, so gets make the pool grow. */
const UNMERGED = { columns: { ...ITEMS.columns, data: 'binary' } };
const CONNECTION_LIMIT = 30;
const { recorded, real } = griddbTests('connections', { connectionLimit: CONNECTION_LIMIT });

/** Pings are connects that no login follows. */
const pingsAt = (standIn) => standIn.count('connect') - standIn.count('login');

recorded('fails at once on a wrong login, saying which part, and showing no secret', async ({ connect, front }) => {
  const wrong = [
    [{ password: 'hunter2' }, 'wrong username or password'],
    [{ clusterName: 'mycluster' }, 'check clusterName'],
  ];
  for (const [options, why] of wrong) {
    const logins = front.count('login');
    const error = await failureOf(connect(options));
    expect(error).toMatchObject({ code: 'AUTH_FAILED', message: expect.stringContaining(why) });
    expect(inspect(error, { depth: 9 })).not.toMatch(/hunter2|test-password|[0-9a-f]{64}/);
    expect(front.count('login')).toBe(logins + 1);
  }
  const lazy = await connect({ password: 'hunter2', lazy: true });
  expect(await failureOf(lazy.put('any', {}))).toMatchObject({ code: 'AUTH_FAILED' });
});

real('does the same for an unknown user or database', async ({ connect }) => {
  // For its first moments a node refuses to look either up.
  await until(async () => (await failureOf(connect({ username: 'nobody' }))).code === 'AUTH_FAILED');
  await expect(connect({ database: 'nowhere' })).rejects.toThrow('no database "nowhere"');
});

recorded('sends no password to a server that wants a challenge login', async ({ connect, standIn }) => {
  const node = await standIn();
  void node.intercept('connect', ({ answer }) => answer(Buffer.of(0, 2)));
  expect((await failureOf(connect({ nodes: [node.address] }))).message).toContain('challenge login');
  expect(node.count('login')).toBe(0);
});

it('names the host, the port and the socket error when nothing listens', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const { code, message } = await failureOf(connectGridDB({ nodes: [address], ...LOGIN }));
  expect([code, message]).toEqual(['CONNECT_FAILED', expect.stringContaining(`ECONNREFUSED ${address}`)]);
});

it.each([
  ['is silent', () => {}, /within 200 ms/],
  ['speaks HTTP', (socket) => socket.write('HTTP/1.1 400 Bad Request\r\n\r\n'), /check the port/],
  ['resets each connection', (socket) => socket.resetAndDestroy(), /transaction\.connectionLimit/],
])('does not take an open port that %s for a server', async (_, onData, why) => {
  const listener = createServer((socket) => socket.on('error', () => {}).once('data', () => onData(socket)));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  const pool = { createTimeoutMs: onData.length > 0 ? 10_000 : 200, createAttempts: 1 };
  const error = await failureOf(connectGridDB({ nodes: [`127.0.0.1:${listener.address().port}`], ...LOGIN, pool }));
  expect(error).toMatchObject({ code: 'CONNECT_FAILED', message: expect.stringMatching(why) });
});

recorded(
  'opens 5, grows to 20 under a burst, returns to 5, and ends each with DISCONNECT',
  async ({ connect, standIn }) => {
    const node = await standIn();
    const grid = await connect({ nodes: [node.address], pool: { min: 5, max: 20, idleTimeoutMs: 300 } });
    expect(grid.stats().size).toBe(5);
    await grid.createContainer('burst', UNMERGED);
    await grid.put('burst', items(10));
    const held = [];
    node.onRequest = (exchange) => exchange.statement === 'get' && held.push(exchange);
    const burst = Promise.all(items(2000).map(({ id }) => grid.get('burst', id % 10)));
    await until(() => held.length === 20 * 64);
    expect(grid.stats()).toMatchObject({ size: 20, active: 20, waiting: 2000 - held.length });
    node.onRequest = undefined;
    for (const exchange of held) exchange.forward();
    expect(await burst).toMatchObject(items(2000).map(({ id }) => item(id % 10)));
    await until(() => grid.stats().size === 5);
    grid.clear();
    await until(() => grid.stats().created === 25);
    await grid.close();
    await until(() => node.pairs.size === 0);
    expect([node.accepted, node.count('disconnect')]).toEqual([25, 25]);
  },
);

recorded('pings a connection that was idle or timed out, and not a busy one', async ({ connect, standIn }) => {
  const node = await standIn();
  const grid = await connect({ nodes: [node.address], pool: { max: 1, validateOnReturn: true } });
  await grid.createContainer('pinged', ITEMS);
  for (let left = 200; left > 0; left--) await grid.get('pinged', 1);
  // A busy machine may stall for long enough to earn one.
  expect(pingsAt(node)).toBeLessThan(10);
  const upsets = [
    () => sleep(600),
    () => Promise.all([node.intercept('get'), failureOf(grid.get('pinged', 1, { timeoutMs: 600 }))]),
  ];
  for (const upset of upsets) {
    const before = pingsAt(node);
    await upset();
    await grid.get('pinged', 1);
    expect(pingsAt(node)).toBeGreaterThan(before);
  }
});

recorded('replaces an idle connection that has died unseen', async ({ connect, front }) => {
  const grid = await connect({ pool: { validateAfterIdleMs: 0, validateTimeoutMs: 500 } });
  await grid.createContainer('unseen', ITEMS);
  front.inject('halfOpen');
  await sleep(150);
  expect(await grid.get('unseen', 1)).toBeUndefined();
  expect(grid.stats().invalid).toBeGreaterThan(0);
});

recorded('leaves a connection that went silent, even if each caller aborts early', async ({ grid, connect, front }) => {
  const hasty = await connect({ pool: { validateAfterIdleMs: Infinity } });
  await grid.createContainer('silent', ITEMS);
  await Promise.all([grid.get('silent', 1), hasty.get('silent', 1)]);
  front.inject('blackHole');
  const answered = () =>
    hasty.get('silent', 1, { signal: AbortSignal.timeout(100) }).then(
      () => true,
      () => sleep(400),
    );
  await Promise.all([grid.get('silent', 1), until(answered, 25_000)]);
  expect([grid.stats().invalid, hasty.stats().invalid]).toEqual([1, 1]);
});

recorded('reads on through every kind of broken reply', async ({ grid, front }) => {
  await grid.createContainer('broken', ITEMS);
  await grid.put('broken', item(1));
  for (const fault of ['trickle', 'cutReply', 'reset', 'close']) {
    front.inject(fault);
    expect(await grid.get('broken', 1)).toEqual(item(1));
  }
  for (const outcome of [failure(2, 1), failure(3, 10_008), failure(3, 10_091)]) {
    void front.intercept('get', ({ answer }) => answer(outcome));
    expect(await grid.get('broken', 1)).toEqual(item(1));
  }
  void front.intercept('get', ({ answer }) => answer(Buffer.of(0, 1, 2)));
  expect(await failureOf(grid.get('broken', 1))).toMatchObject({ code: 'PROTOCOL_ERROR' });
  expect(await grid.get('broken', 1)).toEqual(item(1));
});

recorded('keeps the process alive for a call, and not when idle', async ({ front }) => {
  const source = `
    import { connectGridDB } from 'millpond/griddb';
    const grid = await connectGridDB(${JSON.stringify({ nodes: front.address, ...LOGIN, pool: { min: 2 } })});
    grid.get('absent', 1).catch((error) => console.log(error.code));`;
  expect(await runScript(source)).toBe('UNKNOWN_TABLE');
});

real(
  'works through a proxy that ends TLS',
  async ({ connect, server }) => {
    const { certFile, keyFile } = await certificate();
    const proxy = createTlsServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, (outer) =>
      pipeline(outer, createConnection(server.port, '127.0.0.1'), outer, () => {}),
    );
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const grid = await connect({ nodes: [`127.0.0.1:${proxy.address().port}`], tls: { caFile: certFile } });
    await grid.createContainer('secure', ITEMS);
    await grid.put('secure', items(20_000));
    expect(await grid.search('secure', { id: { gte: 0 } })).toEqual(items(20_000));
  },
  missing ?? missingTool('openssl'),
);

real('gives each of 20,000 concurrent callers its own reply', async ({ connect, server }) => {
  const grid = await connect({ nodes: [server.address], pool: { acquireTimeoutMs: 30_000 } });
  const nameOf = (id) => `crowd${id % 16}`;
  for (const { id } of items(16)) await grid.createContainer(nameOf(id), ITEMS);
  const rows = items(20_000);
  const roundTrip = (row) => grid.put(nameOf(row.id), row).then(() => grid.get(nameOf(row.id), row.id));
  expect(await Promise.all(rows.map(roundTrip))).toEqual(rows);
});

real("serves everyone on the open connections at the server's limit, and names it", async ({ connect, server }) => {
  const grid = await connect({ nodes: [server.address], pool: { max: 100, concurrency: 1 } });
  await grid.createContainer('limited', UNMERGED);
  await grid.put('limited', item(1));
  const causes = [];
  grid.subscribe((event) => event.type === 'connectFailed' && causes.push(event.cause.message));
  let answers = 0;
  const caller = async () => {
    for (; causes.length < 8; answers++) expect(await grid.get('limited', 1)).toMatchObject(item(1));
  };
  await Promise.all(Array.from({ length: 100 }, caller));
  expect(grid.stats().size).toBeLessThanOrEqual(CONNECTION_LIMIT);
  expect(causes.filter((message) => !message.includes('transaction.connectionLimit'))).toEqual([]);
  // Growth backs off, where it might have tried again for each caller.
  expect(answers).toBeGreaterThan(20 * causes.length);
});

real(
  'times out with the cause while the server is frozen or down, and recovers by itself',
  async ({ connect, server }) => {
    const grid = await connect({ nodes: [server.address] });
    await grid.createContainer('outage', ITEMS);
    await grid.put('outage', item(1));
    await server.freeze();
    const frozen = await failureOf(grid.get('outage', 1, { timeoutMs: 300 })).finally(server.thaw);
    expect(frozen.code).toBe('CALL_TIMEOUT');
    expect(await grid.get('outage', 1)).toEqual(item(1));
    await server.kill();
    const down = await failureOf(grid.put('outage', item(2), { timeoutMs: 2000 })).finally(server.restart);
    expect(down).toMatchObject({ code: 'CALL_TIMEOUT', message: expect.stringContaining('ECONNREFUSED') });
    expect(await grid.search('outage', {})).toEqual([item(1)]);
  },
);
