import { describe, expect, it } from 'vitest';
import { createCluster, createKeyedPool, createPool } from '../../src/index.js';
import { Waiter } from '../../src/pool/waiter.js';
import { offer, pass, rig, sleep, timeoutSignal, track, useFakeClock, workFor } from '../support/fakes.js';
import { seeded } from '../support/random.js';

useFakeClock();
const make = (options?) => rig(createPool, options);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A caller as a driver makes it, which ends its lease a moment after it gets one. */
class Caller extends Waiter {
  constructor(name, log, request = {}, late = false) {
    super({ timeoutMs: Infinity, ...request });
    Object.assign(this, { name, log, late });
  }
  grant(loan) {
    this.log.push(this.name);
    setTimeout(() => loan.release(), 1);
  }
  fail(error) {
    this.log.push(error.code);
  }
  isTooLate() {
    return this.late;
  }
  dropped() {
    this.log.push(`dropped ${this.name}`);
  }
}

describe.each([
  ['a pool', createPool, {}, {}],
  ['a cluster', createCluster, { nodes: 'a' }, {}],
  ['one node of a cluster', createCluster, { nodes: 'a,b' }, { node: 'b' }],
  ['a keyed pool', createKeyedPool, { maxTotal: 1 }, { key: 'k' }],
])('%s', (_, create, options, where) => {
  it('serves by priority, then in order of arrival, and takes no lease away', async () => {
    const { pool } = rig(create, { max: 1, ...options });
    const holder = await pool.acquire({ ...where, priority: 'low' });
    const order = [];
    for (const [index, priority] of ['low', undefined, 'high', 'low', 'normal', 'high'].entries())
      track(pool.use(() => order.push(index), { ...where, priority }));
    await pass(10);
    expect([order, holder.value.id]).toEqual([[], 1]);
    holder.release();
    await pass();
    expect(order).toEqual([2, 5, 1, 4, 0, 3]);
  });

  it('makes room in a full queue by refusing a caller of lower priority', async () => {
    const { pool } = rig(create, { max: 1, maxWaiting: 2, ...options });
    const holder = await pool.acquire(where);
    const priorities = ['low', 'low', 'low', 'normal', 'high', 'normal'];
    const callers = priorities.map((priority) => track(pool.use(() => priority, { ...where, priority })));
    holder.release();
    await pass();
    expect(callers.map(({ value, error }) => value ?? error.code).join(' ')).toBe(
      'QUEUE_FULL QUEUE_FULL QUEUE_FULL normal high QUEUE_FULL',
    );
    expect(pool.stats().refused).toBe(4);
  });

  it.each([{ timeout: 1 }, { priority: 'urgent' }, { exclusive: 'yes' }])('refuses %o', async (mistake) => {
    const { pool } = rig(create, options);
    const error = { code: 'INVALID_OPTION', message: expect.stringContaining(Object.keys(mistake)[0]) };
    await expect(pool.acquire({ ...where, ...mistake })).rejects.toMatchObject(error);
    await expect(pool.use(() => {}, { ...where, ...mistake })).rejects.toMatchObject(error);
  });

  it("counts a signal's TimeoutError as a time-out, and another abort as nothing", async () => {
    const { pool, eventsOf } = rig(create, { max: 1, ...options });
    await pool.acquire(where);
    const control = new AbortController();
    const callers = [timeoutSignal(30), control.signal].map((signal) => track(pool.acquire({ ...where, signal })));
    control.abort();
    await pass(30);
    expect(callers.map(({ error }) => error.name)).toEqual(['TimeoutError', 'AbortError']);
    expect([pool.stats().timeouts, eventsOf('timeout')]).toMatchObject([1, [{ timeoutMs: 30 }]]);
  });

  it('says so when the holders may be waiting on the same pool, and where they borrowed', async () => {
    const { pool, eventsOf } = rig(create, { max: 1, captureStacks: true, ...options });
    const outerBorrow = () => pool.use(() => pool.acquire(where), where);
    const caller = track(outerBorrow());
    await pass(5001);
    expect(caller.error.message).toMatch(/holders may be waiting on this same pool:.*outerBorrow/s);
    expect(eventsOf('timeout')).toMatchObject([{ stalled: true, stack: expect.stringContaining('outerBorrow') }]);
  });

  it('does not say so when leases come back, or connects hang', async () => {
    const busy = rig(create, { max: 1, ...options });
    const hanging = rig(create, { ...options, create: () => sleep(2000) });
    for (let i = 0; i < 3; i++) track(busy.pool.use(() => sleep(60), where));
    const callers = [busy, hanging].map(({ pool }) => track(pool.acquire({ ...where, timeoutMs: 100 })));
    await pass(101);
    for (const { error } of callers) expect(error.message).toMatch(/no connection within 100 ms \([^)]*\)$/);
    expect([busy, hanging].map(({ eventsOf }) => eventsOf('timeout')[0].stalled)).toEqual([undefined, undefined]);
  });

  it.each(['before', 'after'])('does not let close() wait on connects that began to fail %s it', async (when) => {
    const refuse = () => sleep(10).then(() => Promise.reject(new Error('refused')));
    const { pool } = rig(create, { ...options, createAttempts: 1000, create: refuse });
    const caller = track(pool.acquire(where));
    if (when === 'before') await pass(500);
    const closed = track(pool.close());
    await pass(20);
    expect([caller.error.code, caller.error.cause.message, closed.settled]).toEqual([
      'CONNECT_FAILED',
      'refused',
      true,
    ]);
  });
});

describe('under overload', () => {
  const viaUse = (pool, work, options) => pool.use(work, options);
  const viaAcquire = (pool, work, options) =>
    pool.acquire(options).then((lease) => work().finally(() => lease.release()));

  /** Four connections and 50 ms calls make 80 a second. The deadline covers the work too. */
  function overloaded(random, borrow = viaUse) {
    const { pool } = make({ max: 4 });
    const calls = [];
    const call = async (priority) => {
      const signal = timeoutSignal(1000);
      const record = { priority, at: performance.now(), tookMs: undefined };
      calls.push(record);
      await borrow(pool, () => workFor(50, signal), { signal, priority }).then(
        () => (record.tookMs = performance.now() - record.at),
        () => {},
      );
    };
    return { calls, run: (perSecond, ms, pick?) => offer(random, perSecond, ms, () => call(pick?.())) };
  }

  it.each([
    [1.2, viaUse],
    [2, viaUse],
    [2, viaAcquire],
    [10, viaUse],
  ])('at %d times capacity nine tenths of it succeeds, and all is well 2 s after', async (load, borrow) => {
    const { calls, run } = overloaded(seeded(load * 10), borrow);
    const began = performance.now();
    await run(80 * load, 12_000);
    const successes = calls.flatMap(({ tookMs }) => tookMs ?? []);
    expect(successes.length).toBeGreaterThan(0.9 * 80 * 12);
    if (load >= 2) expect(median(successes)).toBeLessThan(107);
    await run(40, 3000);
    await pass(1000);
    const after = calls.filter(({ at }) => at > began + 14_000).map(({ tookMs }) => tookMs ?? Infinity);
    expect(Math.max(...after)).toBeLessThan(200);
  });

  it('only the low callers fail', async () => {
    const random = seeded(1);
    const { calls, run } = overloaded(random);
    await run(200, 5000, () => random.pick(['high', 'normal', ...Array(6).fill('low')]));
    await pass(1000);
    const failed = calls.filter(({ tookMs }) => tookMs === undefined);
    expect(new Set(failed.map(({ priority }) => priority))).toEqual(new Set(['low']));
  });

  it('a burst that fits its deadline is served whole and in order, though one of it is impatient', async () => {
    const { pool } = make({ max: 1 });
    const order = [];
    const work = (index) => () => sleep(10).then(() => order.push(index));
    for (let i = 0; i < 50; i++) track(pool.use(work(i), { timeoutMs: i === 3 ? 25 : 1000 }));
    await pass(500);
    expect(order).toEqual(Array.from({ length: 50 }, (_, i) => i).filter((i) => i !== 3));
  });

  it.each([0, 100])(
    'looping callers who rest %i ms after a failure stop failing soon after a freeze',
    async (restMs) => {
      const { pool } = make({ max: 4 });
      const random = seeded(restMs);
      let [thawsAt, lastFailureAt] = [0, 0];
      const loop = async () => {
        for (;;) {
          const signal = timeoutSignal(1000);
          const work = () => workFor(Math.max(0, thawsAt - performance.now()) + 45 + random.below(10), signal);
          await pool.use(work, { signal }).catch(() => ((lastFailureAt = performance.now()), restMs && sleep(restMs)));
        }
      };
      for (let i = 0; i < 40; i++) void loop();
      await pass(1000);
      thawsAt = performance.now() + 2000;
      await offer(random, 0, 10_000, () => {});
      expect(lastFailureAt - thawsAt).toBeGreaterThan(-1500);
      expect(lastFailureAt - thawsAt).toBeLessThan(2000);
    },
  );

  it('ordered callers keep their order, and get their turns against a flood of any priority', async () => {
    for (const priority of ['high', 'normal', 'low']) {
      const { pool } = make({ max: 1 });
      const log = [];
      await offer(seeded(1), 3000, 100, () => pool.enqueue(new Caller('read', log, { priority, timeoutMs: 30 })));
      for (let i = 0; i < 20; i++) pool.enqueue(new Caller(i, log, { ordered: true }));
      await offer(seeded(2), 3000, 75, () => pool.enqueue(new Caller('read', log, { priority, timeoutMs: 30 })));
      expect(log.filter((name) => typeof name === 'number')).toEqual(Array.from({ length: 20 }, (_, i) => i));
    }
  });
});

describe("a driver's waiters", () => {
  it('are dropped when too late, however many, but never the last', async () => {
    const { pool } = make({ max: 1 });
    const holder = await pool.acquire();
    const log = [];
    for (let i = 0; i < 50_000; i++) pool.enqueue(new Caller(i, log, {}, true));
    await pass(60_000);
    expect(log).toEqual([]);
    holder.release();
    expect([log.length, log[0], log.at(-1)]).toEqual([50_000, 'dropped 0', 49_999]);
  });

  it.each([
    [true, [1, 5, 4, 3]],
    [false, [1, 3, 4, 5]],
  ])('that are withdrawn with timedOut %s leave the others in the order %j', async (timedOut, order) => {
    const { pool } = make({ max: 1 });
    const holder = await pool.acquire();
    const log = [];
    const callers = Array.from({ length: 6 }, (_, i) => new Caller(i, log));
    for (const caller of callers) pool.enqueue(caller);
    expect([pool.withdraw(callers[0], timedOut), pool.withdraw(callers[0], timedOut)]).toEqual([true, false]);
    holder.release();
    pool.withdraw(callers[2], timedOut);
    await pass(10);
    expect(log).toEqual(order);
  });
});
