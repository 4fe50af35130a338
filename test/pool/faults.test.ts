// One test for each kind of fault that users of other pools have reported.
import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, it, vi } from 'vitest';
import { createPool } from '../../src/index.js';
import { gate, pass, releaseAll, rig, track, useFakeClock } from '../support/fakes.js';

useFakeClock();
const make = (options?) => rig(createPool, options);
const never = () => new Promise(() => {});
const refuse = () => Promise.reject(new Error('refused'));

describe('creating', () => {
  it('create-hot-loop: pauses between tries, then lets the caller fail', async () => {
    const { pool, attempts } = make({ create: refuse });
    const caller = track(pool.acquire());
    await pass(60_000);
    expect(caller.error).toMatchObject({ code: 'CONNECT_FAILED', cause: { message: 'refused' } });
    expect(attempts).toHaveLength(3);
    expect(attempts[1].at - attempts[0].at).toBeGreaterThan(30);
    expect(attempts[2].at - attempts[1].at).toBeGreaterThan(70);
  });

  it('create-hot-loop: paces refills when every connection dies at birth', async () => {
    const { pool, attempts } = make({ min: 3, create: ({ evict }) => void setTimeout(() => evict(), 1) });
    await pool.start();
    await pass(10_000);
    expect(attempts.length).toBeLessThan(50);
  });

  it('cause-hidden: a time-out carries the latest connect failure', async () => {
    const { pool } = make({ create: refuse, createAttempts: 1000, acquireTimeoutMs: 400 });
    const caller = track(pool.acquire());
    await pass(402);
    expect(caller.error).toMatchObject({ code: 'ACQUIRE_TIMEOUT', cause: { message: 'refused' } });
    expect(caller.error.message).toContain('the last connect failed: refused');
  });

  it('create-hangs: times the connect out, aborts it and frees the slot', async () => {
    const { pool, attempts } = make({ max: 1, create: vi.fn().mockImplementationOnce(never) });
    const caller = track(pool.acquire());
    await pass(3100);
    expect(attempts.map(({ signal }) => signal.aborted)).toEqual([true, false]);
    expect(caller.value.value.id).toBe(1);
  });

  it('late-create-leaks: destroys a connection that arrives after its time-out', async () => {
    const slow = gate();
    const { pool, destroyed } = make({ create: () => slow.promise, createAttempts: 1 });
    track(pool.acquire());
    await pass(3001);
    slow.resolve();
    await pass();
    expect(destroyed).toEqual([1]);
    expect(pool.stats()).toMatchObject({ size: 0, created: 1, destroyed: 1 });
  });

  it('connect storm: opens at most maxCreating at once', async () => {
    const { pool, attempts } = make({ max: 50, create: never });
    for (let i = 0; i < 50; i++) track(pool.acquire());
    await pass(10);
    expect(attempts).toHaveLength(4);
  });
});

describe('waiting', () => {
  it('timed-out-caller-takes-slot: its connection goes idle', async () => {
    const slow = gate();
    const { pool } = make({ create: () => slow.promise });
    const caller = track(pool.acquire({ timeoutMs: 10 }));
    await pass(20);
    slow.resolve();
    await pass();
    expect(caller.error.code).toBe('ACQUIRE_TIMEOUT');
    expect(pool.stats()).toMatchObject({ idle: 1, active: 0 });
  });

  it('deadline-restarts: one deadline covers queueing, validating and connecting', async () => {
    const create = vi.fn(never).mockImplementationOnce(async () => {});
    const { pool } = make({ max: 1, create, validate: never, validateAfterIdleMs: 0, acquireTimeoutMs: 2000 });
    const holder = await pool.acquire();
    const caller = track(pool.acquire());
    await pass(500);
    holder.release();
    await pass(1499);
    expect([caller.settled, create.mock.calls.length]).toEqual([false, 2]);
    await pass(3);
    expect(caller.error.code).toBe('ACQUIRE_TIMEOUT');
  });

  it('waiter-not-woken: destroying a connection opens one for the first waiter', async () => {
    const { pool } = make({ max: 1 });
    const holder = await pool.acquire();
    const caller = pool.acquire();
    holder.destroy();
    expect((await caller).value.id).toBe(2);
  });

  it('queue-jumping: a newcomer does not get a returned connection before an older caller', async () => {
    const { pool } = make({ max: 1 });
    const holder = await pool.acquire();
    const order = [];
    const older = ['a', 'b'].map((name) => pool.use(() => order.push(name)));
    holder.release();
    await Promise.all([pool.use(() => order.push('new')), ...older]);
    expect(order).toEqual(['a', 'b', 'new']);
  });

  it('dead-waiters-pile-up: callers who leave are unlinked at once', async () => {
    const { pool } = make({ max: 1 });
    await pool.acquire();
    const control = new AbortController();
    const stays = track(pool.acquire());
    for (let i = 0; i < 100; i++) track(pool.acquire(i % 2 ? { signal: control.signal } : { timeoutMs: 5 }));
    control.abort();
    expect(pool.stats().waiting).toBe(51);
    await pass(7);
    expect([pool.stats().waiting, stays.settled]).toEqual([1, false]);
  });

  it('queue-unbounded: refuses the excess at once and serves the rest', async () => {
    const { pool, eventsOf } = make({ max: 1, maxWaiting: 2 });
    const holder = await pool.acquire();
    const accepted = [pool.use(() => 1), pool.use(() => 2)];
    await expect(pool.acquire()).rejects.toMatchObject({ code: 'QUEUE_FULL' });
    holder.release();
    expect(await Promise.all(accepted)).toEqual([1, 2]);
    expect(eventsOf('queueFull')).toHaveLength(1);
  });

  it('nested-deadlock: the wait ends in an error and the pool recovers', async () => {
    const { pool } = make({ max: 1 });
    const nested = track(pool.use(() => pool.use(() => {})));
    await pass(5002);
    expect(nested.error.code).toBe('ACQUIRE_TIMEOUT');
    expect(await pool.use(() => 'fine')).toBe('fine');
  });
});

describe('leases and limits', () => {
  it('double-release: the second changes nothing', async () => {
    const { pool, hold } = make();
    const lease = await pool.acquire();
    lease.release();
    lease.release();
    expect((await hold(2)).map(({ value }) => value.id)).toEqual([1, 2]);
  });

  it("stale-release: an old lease cannot touch the next borrower's connection", async () => {
    const { pool, destroyed } = make({ max: 1 });
    const old = await pool.acquire();
    old.release();
    await pool.acquire();
    old.release();
    old.destroy();
    expect(() => old.value).toThrow(expect.objectContaining({ code: 'LEASE_ENDED' }));
    expect([pool.stats().active, destroyed]).toEqual([1, []]);
  });

  it('double-destroy: destroys and counts once', async () => {
    const { pool, made, destroyed } = make();
    const lease = await pool.acquire();
    made[0].evict();
    lease.destroy();
    lease.destroy();
    made[0].evict();
    expect(destroyed).toEqual([1]);
    expect(pool.stats()).toMatchObject({ size: 0, destroyed: 1, invalid: 1 });
  });

  it('use-leaks-on-throw: a synchronous throw ends the lease and closes the connection', async () => {
    const { pool, destroyed } = make();
    await expect(pool.use(() => JSON.parse('{'))).rejects.toThrow(SyntaxError);
    expect([pool.stats().leases, destroyed]).toEqual([0, [1]]);
  });

  it('max-exceeded-in-burst: connects count from their start', async () => {
    const { pool, attempts } = make({ max: 3, min: 2, minIdle: 2, maxCreating: 100, create: never });
    track(pool.start());
    for (let i = 0; i < 20; i++) track(pool.acquire());
    await pass(10);
    expect(attempts).toHaveLength(3);
  });

  it('max-exceeded-while-destroying: the slot is held until destroy ends', async () => {
    const closing = gate();
    const { pool, attempts } = make({ max: 1, destroy: () => closing.promise });
    (await pool.acquire()).destroy();
    const caller = pool.acquire();
    await pass(100);
    expect(attempts).toHaveLength(1);
    closing.resolve();
    expect((await caller).value.id).toBe(2);
  });
});

describe('validating and destroying', () => {
  it.each([
    ['dead-connection-served', () => false],
    ['dead-connection-served, as null', async () => null],
    ['validate-throws', refuse],
    ['validate-throws, synchronously', () => JSON.parse('{')],
    ['validate-hangs', never],
  ])('%s: the connection is replaced unseen', async (_, validate) => {
    const { pool, destroyed, eventsOf } = make({ validate });
    await pool.start();
    await pass(500);
    const caller = track(pool.acquire());
    await pass(1001);
    expect([caller.value.value.id, destroyed, eventsOf('invalid').length]).toEqual([2, [1], 1]);
  });

  it('destroy-rejects: is caught and reported, and frees the slot', async () => {
    const { pool, eventsOf } = make({ max: 1, idleTimeoutMs: 100, destroy: refuse });
    await pool.start();
    await pass(200);
    expect(eventsOf('destroyed')).toMatchObject([{ reason: 'idle', cause: { message: 'refused' } }]);
    expect((await pool.acquire()).value.id).toBe(2);
  });

  it('destroy-hangs: is timed out', async () => {
    const { pool } = make({ destroy: never });
    await pool.start();
    const closed = track(pool.close());
    await pass(3001);
    expect(closed).toMatchObject({ settled: true, error: undefined });
  });

  it('an idle connection reports its own death', async () => {
    const { pool, made, destroyed } = make();
    await pool.start();
    made[0].evict(new Error('reset'));
    expect([destroyed, (await pool.acquire()).value.id]).toEqual([[1], 2]);
  });
});

describe('upkeep', () => {
  it('min-not-kept: fills and refills with no demand', async () => {
    const { pool, made } = make({ min: 3 });
    await pool.start();
    expect(pool.stats().size).toBe(3);
    made[1].evict();
    await pass();
    expect(pool.stats()).toMatchObject({ size: 3, created: 4 });
  });

  it.each([{}, { validate: () => true, keepaliveMs: 300 }])(
    'never-shrinks: light traffic lets the rest go idle',
    async (more) => {
      const { pool, hold } = make({ idleTimeoutMs: 1000, ...more });
      releaseAll(await hold(10));
      for (let i = 0; i < 30; i++) await Promise.all([pool.use(() => {}), pass(50)]);
      expect(pool.stats().size).toBe(1);
    },
  );

  it('lifetime-herd: lifetimes vary, and none ends in use', async () => {
    const ends = [];
    const { pool, hold, destroyed } = make({
      max: 30,
      maxLifetimeMs: 10_000,
      destroy: () => ends.push(performance.now()),
    });
    const began = performance.now();
    const [kept, ...others] = await hold(30);
    releaseAll(others);
    await pass(10_001);
    expect(new Set(ends).size).toBeGreaterThan(15);
    expect(Math.min(...ends) - began).toBeGreaterThanOrEqual(9000);
    expect(destroyed).toHaveLength(29);
    kept.release();
    expect(pool.stats().size).toBe(0);
  });

  it('a forgotten release is reported once, with where it was taken', async () => {
    const { pool, eventsOf } = make({ captureStacks: true });
    await (function forgetful() {
      return pool.acquire();
    })();
    await pass(59_000);
    expect(eventsOf('leak')).toEqual([]);
    await pass(200_000);
    expect(eventsOf('leak')).toMatchObject([{ heldMs: 60_000, stack: expect.stringContaining('forgetful') }]);
  });
});

describe('closing', () => {
  it('close-too-early: waits for leases, then for destroy', async () => {
    const closing = gate();
    const { pool } = make({ destroy: () => closing.promise });
    const lease = await pool.acquire();
    const closed = track(pool.close());
    await pass(100);
    lease.release();
    await pass(100);
    expect(closed.settled).toBe(false);
    closing.resolve();
    await pass();
    expect(closed.settled).toBe(true);
  });

  it('close-hangs-on-leak: destroys the connection at the deadline, once', async () => {
    const { pool, destroyed } = make();
    const lease = await pool.acquire();
    const closed = track(pool.close({ timeoutMs: 100 }));
    await pass(100);
    expect([closed.settled, destroyed]).toEqual([true, [1]]);
    lease.release();
    expect(destroyed).toEqual([1]);
  });

  it('close-strands-waiters: each is served or rejected', async () => {
    const { pool } = make({ max: 1 });
    const holder = await pool.acquire();
    const [served, stranded] = [track(pool.acquire()), track(pool.acquire())];
    track(pool.close({ timeoutMs: 100 }));
    holder.release();
    await pass(100);
    expect([served.error, served.settled, stranded.error.code]).toEqual([undefined, true, 'POOL_CLOSED']);
  });

  it('close-during-create: answers the caller, and closes the connection first', async () => {
    const slow = gate();
    const { pool, destroyed } = make({ create: () => slow.promise });
    const caller = pool.use(({ id }) => id);
    const closed = pool.close();
    slow.resolve();
    await closed;
    expect([destroyed, await caller]).toEqual([[1], 1]);
  });

  it('acquire-after-close: rejects at once and opens nothing', async () => {
    const { pool, attempts } = make();
    await pool.close();
    for (const late of [pool.acquire(), pool.use(() => {}), pool.start()]) {
      await expect(late).rejects.toMatchObject({ code: 'POOL_CLOSED' });
    }
    expect(attempts).toEqual([]);
  });

  it('closed-pool-holds-process: no timer outlives close', async () => {
    const { pool, hold } = make({ min: 2, maxLifetimeMs: 9999, keepaliveMs: 50, validate: async () => true });
    pool.watch();
    releaseAll(await hold(5));
    await pool.close();
    expect(vi.getTimerCount()).toBe(0);
  });
});

it("context-leak: callers keep their own context, and hooks run in nobody's", async () => {
  const request = new AsyncLocalStorage();
  const seen = new Set();
  const note = () => void seen.add(request.getStore());
  const { pool } = make({ max: 1, create: note, validate: note, destroy: note, validateAfterIdleMs: 0, maxUses: 2 });
  pool.subscribe(note);
  const names = ['a', 'b', 'c', 'd'];
  expect(await Promise.all(names.map((name) => request.run(name, () => pool.use(() => request.getStore()))))).toEqual(
    names,
  );
  expect([...seen]).toEqual([undefined]);
});
