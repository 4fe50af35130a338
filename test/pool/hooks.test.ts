import { describe, expect, it, vi } from 'vitest';
import { createCluster, createKeyedPool, createPool, MillpondError } from '../../src/index.js';
import { gate, never, pass, rig, track, useFakeClock } from '../support/fakes.js';

useFakeClock();
const violation = new Error('duplicate key');
const violate = () => Promise.reject(violation);
const throwing = () => {
  throw new Error('broken');
};

describe.each([
  ['a pool', createPool, {}, {}],
  ['a cluster', createCluster, { nodes: 'a' }, {}],
  ['a keyed pool', createKeyedPool, { maxTotal: 5 }, { key: 'k' }],
])('%s', (_, create, base, where) => {
  const make = (options?) => rig(create, { ...base, ...options });

  it('keeps a connection that reset has cleaned', async () => {
    const errors = [];
    const { pool, made } = make({ reset: async (_value, { error }) => void errors.push(error) });
    for (let i = 0; i < 20; i++) await expect(pool.use(violate, where)).rejects.toBe(violation);
    await pool.use(() => {}, where);
    expect([made.length, errors]).toEqual([1, Array(20).fill(violation)]);
  });

  it('answers the caller before reset ends, and lends the connection only after', async () => {
    const rollback = gate();
    const { pool } = make({ max: 1, reset: () => rollback.promise });
    const [failed, next] = [track(pool.use(violate, where)), track(pool.use(({ id }) => id, where))];
    await pass(100);
    expect([failed.error, next.settled]).toEqual([violation, false]);
    rollback.resolve();
    await pass();
    expect(next.value).toBe(1);
  });

  it.each([
    ['throws', throwing, 'broken'],
    ['gives false', () => false, 'reset said that it cannot be reused'],
    ['hangs', never, 'reset did not finish within 1000 ms (validateTimeoutMs)'],
  ])('closes a connection whose reset %s', async (_how, reset, message) => {
    const { pool, destroyed, eventsOf } = make({ max: 1, reset });
    const [, next] = [track(pool.use(violate, where)), track(pool.use(({ id }) => id, where))];
    await pass(1001);
    expect([next.value, destroyed, eventsOf('invalid')[0].cause.message]).toEqual([2, [1], message]);
  });

  it('resets a shared connection once its other leases have ended', async () => {
    let resets = 0;
    const { pool } = make({ max: 1, concurrency: 3, reset: () => ++resets });
    const other = await pool.acquire(where);
    await pool.use(violate, where).catch(() => {});
    const next = track(pool.acquire(where));
    await pass(10);
    expect([resets, next.settled]).toEqual([0, false]);
    other.release();
    await pass();
    expect([resets, next.value.value.id]).toEqual([1, 1]);
  });

  it.each([
    ['throws', throwing],
    ['rejects', async () => throwing()],
    ['is missing', undefined],
  ])('loses nothing to a meter or a listener that %s', async (_how, method) => {
    const { pool } = make({ max: 1 });
    pool.measure({ wait: method, use: method, connect: method });
    pool.subscribe(method);
    expect(await Promise.all([1, 2, 3].map((n) => pool.use(() => n, where)))).toEqual([1, 2, 3]);
    expect(pool.stats()).toMatchObject({ leases: 0, idle: 1 });
  });

  it('takes new settings and hooks live, and ends each connection by the hooks that made it', async () => {
    const { pool, destroyed } = make({ max: 1 });
    const old = await pool.acquire(where);
    const waiting = track(pool.acquire(where));
    const closedByNew = [];
    const hooks = { create: () => 'new', destroy: (value) => closedByNew.push(value) };
    pool.reconfigure({ ...pool.settings, ...base, max: 2, idleTimeoutMs: 100 }, hooks);
    await pass();
    expect([old.value.id, waiting.value.value]).toEqual([1, 'new']);
    old.release();
    waiting.value.release();
    await pass(130);
    expect([destroyed, closedByNew]).toEqual([[1], ['new']]);
  });

  it('fails no caller for a connect of hooks that have been replaced', async () => {
    const login = gate();
    const { pool } = make({ max: 1, create: () => login.promise });
    const caller = track(pool.use((value) => value, where));
    await pass();
    pool.reconfigure({ ...pool.settings, ...base }, { create: () => 'new' });
    login.reject(Object.assign(new Error('wrong password'), { permanent: true }));
    await pass();
    expect([caller.value, pool.stats().connectFailures]).toEqual(['new', 0]);
  });
});

it("gives a driver's own account of a connect that timed out", async () => {
  const account = new MillpondError('CONNECT_FAILED', 'no answer to the TLS handshake');
  const create = ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(account)));
  const pool = createPool({ create, createAttempts: 1, createTimeoutMs: 1 });
  vi.useRealTimers();
  await expect(pool.start()).rejects.toMatchObject({ cause: account });
});
