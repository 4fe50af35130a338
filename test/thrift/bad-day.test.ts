// A sick node, a stall of our own process, and the other ways in which a healthy server can look at fault.
import { expect, it, onTestFinished, vi } from 'vitest';
import { connectThrift } from '../../src/thrift/index.js';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { open, proxyTo, serve } from './rig.js';
import { Lab, missing } from './servers.js';
import { certificate } from './toolchain.js';

const serveAll = (...names) => Promise.all(names.map((name) => serve({ name })));
const typesOf = (events) => events.map(({ type }) => type).filter((type) => type !== 'created');

it('sets aside a node that answers every call at once with an exception, and takes it back', async () => {
  const servers = await serveAll('sick', 'b', 'c');
  const { lab, events } = await open(servers);
  const ask = () => lab.whoami().catch(({ code }) => code);
  servers[0].toggleSickness();
  await until(async () => (await Promise.all(times(6, ask))) && typesOf(events).includes('setAside'));
  expect(events.find(({ type }) => type === 'setAside').node).toBe(servers[0].address);
  const answers = await Promise.all(times(500, ask));
  expect(answers.filter((answer) => answer === 'SERVER_ERROR').length).toBeLessThan(10);
  servers[0].toggleSickness();
  await until(async () => (await ask()) === 'sick');
});

it('sets aside a frozen node for a lone caller whose deadline is a signal, and tells the monitors', async () => {
  const servers = await serveAll('frozen', 'well');
  const { service, events } = await open(servers, { pool: { min: 5 } });
  servers[0].freeze();
  const ask = () => service.client(Lab, { signal: AbortSignal.timeout(300) }).whoami();
  const outcomes = [];
  for (let n = 0; n < 100; n++) outcomes.push(await ask().catch(({ name }) => name));
  expect(new Set(outcomes)).toEqual(new Set(['well', 'TimeoutError']));
  expect(outcomes.filter((outcome) => outcome === 'well').length).toBeGreaterThan(90);
  expect(events.find(({ type }) => type === 'callFailed')).toMatchObject({
    node: servers[0].address,
    error: { code: 'CALL_TIMEOUT' },
  });
});

it.each([
  ['timeoutMs', () => ({ timeoutMs: 200 })],
  ['a signal', () => ({ signal: AbortSignal.timeout(200) })],
])('blames no server for a stall of this process, with deadlines by %s', async (_, options) => {
  const { service, events } = await open(await serveAll('a', 'b'), {
    pool: { min: 4, max: 4, validateAfterIdleMs: Infinity },
  });
  await until(() => service.stats().idle === 8);
  const calls = times(8, (n) => service.client(Lab, options()).add(n, 1));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  expect(await Promise.all(calls)).toEqual(times(8, (n) => n + 1));
  expect(typesOf(events)).toEqual([]);
});

it('calls and closes under fake timers, and still times out once they have gone', async () => {
  const server = await serve();
  const { service, lab } = await open(server, { callTimeoutMs: 300 });
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const other = await connectThrift({ nodes: server.address });
  expect(await Promise.all([lab.add(1, 2), other.client(Lab).add(3, 4)])).toEqual([3, 7]);
  await other.close();
  vi.useRealTimers();
  expect(await failureOf(service.client(Lab).sleep(5000))).toMatchObject({ code: 'CALL_TIMEOUT' });
});

it("names the servers' usual frame limit when a larger request loses its connection", async ({ skip }) => {
  skip(missing('cpp') !== undefined, missing('cpp'));
  const { lab } = await open(await serve({ runtime: 'cpp' }));
  await lab.add(1, 2);
  const error = await failureOf(lab.putBlob(Buffer.alloc(16_400_000)));
  expect(error).toMatchObject({ code: 'CONNECTION_LOST', message: expect.stringContaining('16,384,000') });
}, 120_000);

it('names TLS when only one side uses it', async ({ skip }) => {
  skip(missing('openssl') !== undefined, missing('openssl'));
  const [secure, silent] = [await serve({ tls: await certificate() }), await proxyTo(await serve())];
  const { lab } = await open(secure, { callTimeoutMs: 1000 });
  expect((await failureOf(lab.add(1, 2))).message).toContain('TLS');
  silent.onConnection = (pair) => (pair.up = () => {});
  const pool = { createTimeoutMs: 300, createAttempts: 1 };
  expect((await failureOf(connectThrift({ nodes: silent.address, tls: true, pool }))).message).toContain('TLS');
});

it('refuses an option that it does not know, and counts that call', async () => {
  const { service, lab } = await open(await serve());
  expect(() => service.client(Lab, { timeout: 1 })).toThrow(/did you mean "timeoutMs"/);
  expect(await failureOf(service.acquire(Lab, { timeout: 1 }))).toMatchObject({ code: 'INVALID_OPTION' });
  await failureOf(lab.add('one', 2));
  expect(service.stats()).toMatchObject({ calls: 1, failedCalls: 1, pendingCalls: 0, waiting: 0 });
});

it('serves waiting calls by priority', async () => {
  const { service, lab } = await open(await serve(), { pool: { max: 1 } });
  const turnOf = (priority) => service.client(Lab, { priority }).bump('turn');
  const [, ...turns] = await Promise.all([lab.sleep(10), turnOf('low'), turnOf('normal'), turnOf('high')]);
  expect(turns).toEqual([3, 2, 1]);
});

it.each(['framed', 'buffered'])(
  'never reuses the memory of a large value that a caller holds: %s',
  async (transport) => {
    const { lab } = await open(await serve({ transport }), { transport });
    const sent = times(24, (n) => (n % 2 ? { bytes: Buffer.alloc(400_000, n) } : { text: String(n).repeat(300_000) }));
    const echoed = await Promise.all(sent.map((value) => lab.mirror(value)));
    const isSame = ({ bytes, text }, n) => (n % 2 ? bytes.equals(sent[n].bytes) : text === sent[n].text);
    expect(echoed.map(isSame)).toEqual(times(24, () => true));
  },
);
