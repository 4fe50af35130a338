import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { connectThrift } from '../../src/thrift/index.js';
import { failureOf, times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { open, serve } from './rig.js';
import { Lab } from './servers.js';

const serveAll = (...names) => Promise.all(names.map((name) => serve({ name })));

/** Keeps callers busy until `stop()`, and tallies their answers and error codes. */
function keepCalling(callers, call) {
  const seen = {};
  let over = false;
  const running = times(callers, async () => {
    while (!over) {
      const outcome = await call().catch((error) => error.code);
      seen[outcome] = (seen[outcome] ?? 0) + 1;
    }
  });
  return {
    seen,
    /** Resolves once each of these nodes has answered many more calls. */
    served(...names) {
      const before = { ...seen };
      return until(() => names.every((name) => seen[name] > (before[name] ?? 0) + 200), 20_000);
    },
    stop() {
      over = true;
      return Promise.all(running);
    },
  };
}

describe('several nodes', () => {
  it('each keep to their own limit', async () => {
    const [a, b] = await serveAll('a', 'b');
    const { lab, service } = await open([], { nodes: [{ address: a.address, max: 1 }, b.address], pool: { max: 3 } });
    await Promise.all(times(40, () => lab.sleep(20)));
    expect(service.stats().nodes.map(({ size }) => size)).toEqual([1, 3]);
  });

  it('start if any answers, and list each cause if none does', async () => {
    const dead = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const { message } = await failureOf(connectThrift({ nodes: dead }));
    for (const address of dead) expect(message).toContain(`ECONNREFUSED ${address}`);
    const { lab } = await open([{ address: dead[0] }, await serve({ name: 'alive' })]);
    expect(new Set(await Promise.all(times(50, () => lab.whoami())))).toEqual(new Set(['alive']));
  });

  it.each([1, 64])('lose no idempotent call when one is killed, at concurrency %i', async (concurrency) => {
    const servers = await serveAll('a', 'b', 'c');
    const { lab } = await open(servers, { idempotent: ['whoami'], pool: { concurrency, acquireTimeoutMs: 30_000 } });
    const load = keepCalling(1000, () => lab.whoami());
    await load.served('a', 'b', 'c');
    await servers[0].kill();
    await load.served('b', 'c');
    await servers[0].restart();
    await load.served('a');
    await load.stop();
    expect(Object.keys(load.seen).sort()).toEqual(['a', 'b', 'c']);
  });

  it('fail other calls only if they were in flight on the killed one', async () => {
    const servers = await serveAll('a', 'b');
    const { lab, service, events } = await open(servers, { pool: { max: 5 } });
    const load = keepCalling(200, () => lab.whoami());
    await load.served('a', 'b');
    servers[0].freeze();
    await load.served('b');
    await servers[0].kill();
    await load.served('b');
    await load.stop();
    expect(Object.keys(load.seen).sort()).toEqual(['CONNECTION_LOST', 'a', 'b']);
    const failedOn = events.filter(({ type }) => type === 'callFailed').map(({ node }) => node);
    expect(new Set(failedOn)).toEqual(new Set([servers[0].address]));
    // Not just `max`: a dying process may still accept a connect.
    expect(load.seen.CONNECTION_LOST).toBeLessThanOrEqual(service.stats().nodes[0].created);
  });

  it('set a frozen one aside, and take it back when it thaws', async () => {
    const servers = await serveAll('a', 'b');
    const { lab, events } = await open(servers, { callTimeoutMs: 400, idempotent: ['whoami'] });
    const load = keepCalling(50, () => lab.whoami());
    await load.served('a', 'b');
    servers[0].freeze();
    await until(() => events.some(({ type, node }) => type === 'setAside' && node === servers[0].address));
    await load.served('b');
    servers[0].thaw();
    await load.served('a');
    await load.stop();
    expect(events).toContainEqual({ type: 'restored', pool: 'thrift', node: servers[0].address });
  });

  it('do not take a frozen one back because it swallows oneway calls', async () => {
    const servers = await serveAll('a', 'b');
    const { lab, events } = await open(servers, { callTimeoutMs: 1000 });
    const happened = (wanted) => events.some(({ type, node }) => type === wanted && node === servers[0].address);
    const load = keepCalling(50, () => lab.whoami());
    await load.served('a', 'b');
    servers[0].freeze();
    await until(() => happened('setAside'));
    await load.stop();
    await lab.whoami().catch(() => {});
    // Past the longest rest between probes.
    for (let n = 0; n < 50; n++) await Promise.all([lab.note('key'), sleep(50)]);
    expect(happened('restored')).toBe(false);
  });

  it('are not set aside for exceptions, aborts or work that throws', async () => {
    const { lab, service, events } = await open(await serveAll('a', 'b'));
    for (let n = 0; n < 20; n++) await failureOf(lab.refuse(n % 2));
    for (let n = 0; n < 20; n++) {
      const control = new AbortController();
      setTimeout(() => control.abort(), 5);
      await failureOf(service.client(Lab, { signal: control.signal }).sleep(100));
    }
    for (let n = 0; n < 20; n++) await failureOf(service.use(Lab, () => Promise.reject(n)));
    expect(events.filter(({ type }) => type === 'setAside')).toEqual([]);
  });

  it('can be replaced under load without failing a call', async () => {
    const [a, b] = await serveAll('a', 'b');
    const { lab, service } = await open(a);
    const load = keepCalling(100, () => lab.whoami());
    await load.served('a');
    const slow = lab.sleep(100);
    service.setNodes([b.address]);
    await load.served('b');
    await load.stop();
    expect([await slow, await lab.whoami(), Object.keys(load.seen)]).toEqual([100, 'b', ['a', 'b']]);
  });
});
