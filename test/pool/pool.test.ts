import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { getEventListeners } from 'node:events';
import { describe, expect, it, vi } from 'vitest';
import { createPool } from '../../src/index.js';
import { gate, never, pass, releaseAll, rig, sleep, track, useFakeClock } from '../support/fakes.js';

useFakeClock();
const make = (options?) => rig(createPool, options);
const ids = (leases) => leases.map(({ value }) => value.id);

/** A pool whose server can be taken away. */
function withServer(options = {}) {
  const server = { up: true };
  const made = make({ ...options, create: () => server.up || Promise.reject(new Error('refused')) });
  server.stop = () => {
    server.up = false;
    for (const { evict } of made.made) evict();
  };
  return { ...made, server };
}

describe('options', () => {
  it.each([
    [{ maxx: 1 }, 'maxx: is not an option; did you mean "max"?'],
    [{ idleTimeout: 1 }, 'did you mean "idleTimeoutMs"?'],
    [{ min: 11 }, 'min: must not exceed max (11 is above 10)'],
    [{ minIdle: 2, maxIdle: 1 }, 'minIdle: must not exceed maxIdle'],
    [{ max: 0 }, 'max: must be a whole number of at least 1, not 0'],
    [{ max: 1.5 }, 'not 1.5'],
    [{ max: '5' }, 'not text'],
    [{ acquireTimeoutMs: Infinity }, 'acquireTimeoutMs: must be a number from 1 to 2147483647'],
    [{ acquireTimeoutMs: NaN }, 'not NaN'],
    [{ order: 'FIFO' }, 'did you mean "fifo"?'],
    [{ create: undefined }, 'create: is required'],
  ])('refuses %o', (options, text) => {
    const error = expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(text) });
    expect(() => createPool({ create: () => 1, ...options })).toThrow(error);
  });

  it.each([{ timeoutMs: -1 }, { timeoutMs: '5' }, { signal: {} }, null, 100])(
    'rejects acquire(%o)',
    async (options) => {
      await expect(make().pool.acquire(options)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    },
  );
});

describe('start', () => {
  it('opens the larger of min and minIdle, and at least one', async () => {
    for (const [options, size] of [
      [{}, 1],
      [{ min: 2, minIdle: 6 }, 6],
      [{ minIdle: 6, max: 3 }, 3],
      [{ maxIdle: 0 }, 0],
    ]) {
      const { pool } = make(options);
      await pool.start();
      expect(pool.stats()).toMatchObject({ size, created: size || 1 });
    }
  });

  it('fails after three tries with the real cause, stops trying, and can be tried again', async () => {
    const { pool, server, attempts } = withServer({ name: 'orders', min: 5 });
    server.stop();
    const started = track(pool.start());
    await pass(60_000);
    expect(started.error).toMatchObject({ code: 'CONNECT_FAILED', message: 'pool "orders": cannot connect: refused' });
    expect([attempts.length, vi.getTimerCount()]).toEqual([3, 0]);
    server.up = true;
    await pool.start();
    expect(pool.stats()).toMatchObject({ size: 5, down: false });
  });

  it('does not retry a permanent failure', async () => {
    const { pool, attempts } = make({
      create: () => Promise.reject(Object.assign(new Error('password'), { permanent: true })),
    });
    await expect(pool.start()).rejects.toMatchObject({ code: 'CONNECT_FAILED', cause: { permanent: true } });
    await pass(60_000);
    expect(attempts).toHaveLength(1);
  });

  it('succeeds with fewer than min if the server allows no more', async () => {
    let room = 2;
    const { pool } = make({ min: 5, create: () => room-- > 0 || Promise.reject(new Error('too many')) });
    const started = track(pool.start());
    await pass(1000);
    expect([started.settled, started.error, pool.stats().size]).toEqual([true, undefined, 2]);
  });

  it('ends even if the server drops each connection just after accepting it', async () => {
    const { pool } = make({ min: 9, create: ({ evict }) => sleep(5).then(() => void setTimeout(() => evict(), 1)) });
    const started = track(pool.start());
    await pass(5000);
    expect(started.settled).toBe(true);
  });

  it('counts a connection that is evicted before create returns as a failure', async () => {
    const { pool, destroyed } = make({ create: ({ evict }) => evict(new Error('reset')) });
    const started = track(pool.start());
    await pass(1000);
    expect([started.error.cause.message, destroyed]).toEqual(['reset', [1, 2, 3]]);
  });
});

describe('size', () => {
  it('keeps minIdle spare as callers take connections', async () => {
    const { pool, hold } = make({ minIdle: 2, max: 4 });
    await pool.start();
    await hold(1);
    await pass();
    expect(pool.stats()).toMatchObject({ active: 1, idle: 2 });
    await hold(2);
    await pass();
    expect(pool.stats()).toMatchObject({ active: 3, idle: 1 });
  });

  it('closes what is over maxIdle on return, but never goes below min', async () => {
    for (const [min, size] of [
      [0, 2],
      [4, 4],
    ]) {
      const { pool, hold } = make({ maxIdle: 2, min });
      releaseAll(await hold(8));
      expect(pool.stats().size).toBe(size);
    }
  });

  it('shrinks to min when traffic stops', async () => {
    const { pool, hold } = make({ min: 2, idleTimeoutMs: 1000 });
    releaseAll(await hold(8));
    await pass(990);
    expect(pool.stats().size).toBe(8);
    await pass(220);
    expect(pool.stats()).toMatchObject({ size: 2, created: 8 });
  });

  it('serves a caller from a returned connection while its own connect hangs', async () => {
    const { pool } = make({ create: vi.fn(never).mockImplementationOnce(async () => {}) });
    const holder = await pool.acquire();
    const caller = pool.acquire();
    holder.release();
    expect((await caller).value.id).toBe(1);
  });

  it('with growAboveWaitRatio, grows for a long queue or a long wait', async () => {
    const { pool, hold } = make({ min: 5, growAboveWaitRatio: 0.2 });
    await pool.start();
    await hold(5);
    track(pool.acquire());
    await pass(49);
    expect(pool.stats().size).toBe(5);
    await pass(2);
    expect(pool.stats().size).toBe(6);
    track(hold(2));
    await pass();
    expect(pool.stats().size).toBe(8);
  });

  it.each([
    ['lifo', [3, 3]],
    ['fifo', [1, 2]],
  ])('lends idle connections in %s order', async (order, expected) => {
    const { pool, hold } = make({ order });
    releaseAll(await hold(3));
    expect([await pool.use(({ id }) => id), await pool.use(({ id }) => id)]).toEqual(expected);
  });

  it('resizes live, without breaking leases', async () => {
    const { pool, hold } = make({ max: 2 });
    const pending = hold(4);
    pool.resize({ max: 4 });
    const leases = await pending;
    pool.resize({ max: 1 });
    expect(pool.stats().size).toBe(4);
    releaseAll(leases);
    expect(pool.stats()).toMatchObject({ size: 1, max: 1 });
    expect(() => pool.resize({ min: 2 })).toThrow('min: must not exceed max');
  });

  it('clear() retires idle, lent and half-open connections', async () => {
    const slow = gate();
    const create = vi.fn().mockReturnValueOnce(1).mockReturnValueOnce(slow.promise);
    const { pool, destroyed } = make({ create, min: 2 });
    const lease = await pool.acquire();
    pool.clear();
    slow.resolve();
    await pass();
    expect([lease.value.id, destroyed]).toEqual([1, [2]]);
    lease.release();
    await pass();
    expect([destroyed, pool.stats().size]).toEqual([[2, 1], 2]);
  });

  it('retires after maxUses', async () => {
    const { pool } = make({ maxUses: 2 });
    const seen = [];
    for (let i = 0; i < 5; i++) await pool.use(({ id }) => seen.push(id));
    expect(seen).toEqual([1, 1, 2, 2, 3]);
  });
});

describe('validation', () => {
  it('checks on borrow only after validateAfterIdleMs, even if no timer ran meanwhile', async () => {
    const validate = vi.fn();
    const { pool } = make({ validate });
    await pool.start();
    await pass(499);
    await pool.use(() => {});
    expect(validate).not.toHaveBeenCalled();
    const frozen = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 500);
    await pool.use(() => {});
    frozen.mockRestore();
    expect(validate).toHaveBeenCalledOnce();
  });

  it('with 0, checks every borrow, handovers included', async () => {
    const validate = vi.fn(async () => true);
    const { pool } = make({ max: 1, validate, validateAfterIdleMs: 0 });
    await pool.start();
    await Promise.all([1, 2, 3].map(() => pool.use(() => {})));
    expect(validate).toHaveBeenCalledTimes(3);
  });

  it('validateOnReturn and keepaliveMs find a dead connection with no caller', async () => {
    for (const options of [{ validateOnReturn: true }, { keepaliveMs: 100 }]) {
      const { pool, destroyed } = make({ ...options, validate: async () => false });
      await pool.use(() => {});
      await pass(120);
      expect(destroyed).toEqual([1]);
    }
  });

  it.each(['lifo', 'fifo'])(
    'a firewall that dropped every connection costs a caller one time-out (%s)',
    async (order) => {
      const { pool, hold } = make({ order, validate: never });
      releaseAll(await hold(10));
      await pass(500);
      const caller = track(pool.acquire());
      await pass(1001);
      expect(caller.value.value.id).toBe(11);
      await pass(1000);
      expect(pool.stats()).toMatchObject({ size: 1, invalid: 10 });
    },
  );
});

describe('an outage', () => {
  it('is reported once, retried with no callers at most 2 s apart, and ends', async () => {
    const { pool, server, attempts, eventsOf } = withServer({ min: 1 });
    await pool.start();
    server.stop();
    await pass(30_000);
    const gaps = attempts.slice(-5).map(({ at }, index) => at - attempts.at(index - 6).at);
    expect(gaps.every((gap) => gap >= 1500 && gap <= 2001)).toBe(true);
    server.up = true;
    await pass(2001);
    expect([eventsOf('down').length, eventsOf('up').length, pool.stats().size]).toEqual([1, 1, 1]);
  });

  it('lets new callers share one attempt, within 250 ms', async () => {
    const { pool, server, attempts } = withServer({ min: 1 });
    await pool.start();
    server.stop();
    await pass(30_000);
    for (const code of ['CONNECT_FAILED', 'CONNECT_FAILED']) {
      const before = attempts.length;
      const callers = [1, 2, 3].map(() => track(pool.acquire()));
      await pass(251);
      expect([callers.map(({ error }) => error.code), attempts.length - before]).toEqual([[code, code, code], 1]);
    }
  });

  it('fails nobody while a connection is left', async () => {
    const { pool, server } = withServer();
    const holder = await pool.acquire();
    server.up = false;
    const caller = track(pool.acquire());
    await pass(3000);
    holder.release();
    await pass();
    expect([caller.value.value.id, pool.stats().down]).toEqual([1, false]);
  });

  it('is not sat out by close()', async () => {
    const { pool, server } = withServer();
    server.stop();
    const [caller, closed] = [track(pool.acquire()), track(pool.close())];
    await pass(200);
    expect([caller.error.code, closed.settled]).toEqual(['CONNECT_FAILED', true]);
  });

  it('is found with no traffic by a watched pool', async () => {
    const { pool, server } = withServer({ idleTimeoutMs: 1000 });
    pool.watch();
    await pool.start();
    server.stop();
    await pass(200);
    expect(pool.stats().down).toBe(true);
    server.up = true;
    await pass(5000);
    expect(pool.stats()).toMatchObject({ down: false, size: 0 });
    server.stop();
    await pass(10_000);
    expect(pool.stats().down).toBe(true);
  });

  it('is found soon though the dying server accepted one more connect', async () => {
    let evictLast;
    const { pool, made } = make({
      create({ evict }) {
        if (made.length >= 2) throw new Error('refused');
        evictLast = evict;
      },
    });
    pool.watch();
    await pool.start();
    evictLast();
    await pass(100);
    expect(pool.stats()).toMatchObject({ down: false, created: 2 });
    await pass(2000);
    expect(pool.stats().down).toBe(true);
  });
});

describe('shared connections', () => {
  it('fill up before the pool grows', async () => {
    const { pool, hold } = make({ concurrency: 3 });
    expect(ids(await hold(7))).toEqual([1, 1, 1, 2, 2, 2, 3]);
    expect(pool.stats()).toMatchObject({ active: 3, leases: 7 });
  });

  it('take no new lease after destroy(), and close with the last one', async () => {
    const { pool, hold, destroyed } = make({ concurrency: 3 });
    const [first, second] = await hold(2);
    first.destroy();
    expect([(await pool.acquire()).value.id, destroyed]).toEqual([2, []]);
    second.release();
    expect(destroyed).toEqual([1]);
  });

  it('let an exclusive caller have a whole one, in its turn', async () => {
    const { pool, hold } = make({ concurrency: 3, max: 1 });
    const sharers = await hold(2);
    const [whole, later] = [track(pool.acquire({ exclusive: true })), track(pool.acquire())];
    releaseAll(sharers);
    await pass();
    expect([whole.settled, later.settled]).toEqual([true, false]);
  });
});

describe('callers', () => {
  it('are told why they timed out', async () => {
    const { pool, hold, eventsOf } = make({ name: 'orders', max: 2 });
    await hold(2);
    await pass(37_000);
    const [caller] = [track(pool.acquire()), track(pool.acquire({ timeoutMs: 9000 }))];
    await pass(5002);
    const message =
      'pool "orders": no connection within 5000 ms (2 of 2 in use, 2 waiting; the longest lease is 41 s old). ' +
      'No lease came back meanwhile, so the holders may be waiting on this same pool; ' +
      'captureStacks would show where they borrowed';
    expect(caller.error.message).toBe(message);
    expect(eventsOf('timeout')).toEqual([{ type: 'timeout', pool: 'orders', timeoutMs: 5000, stalled: true }]);
  });

  it("get a signal's own reason, and share one listener that does not outlast them", async () => {
    const { pool } = make({ max: 1 });
    const control = new AbortController();
    const { signal } = control;
    const callers = Array.from({ length: 50 }, () => pool.use(() => {}, { signal }));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await Promise.all(callers);
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
    await pool.acquire();
    const waiting = pool.acquire({ signal });
    control.abort('gone');
    await expect(waiting).rejects.toBe('gone');
    await expect(pool.acquire({ signal })).rejects.toBe('gone');
  });

  it('with maxWaiting 0 wait only for a connection to be opened', async () => {
    const { pool, hold } = make({ max: 2, maxWaiting: 0 });
    expect(ids(await hold(2))).toEqual([1, 2]);
    await expect(pool.acquire()).rejects.toMatchObject({ code: 'QUEUE_FULL' });
  });

  it('may dispose of leases and pools', async () => {
    const { pool, destroyed } = make();
    (await pool.acquire())[Symbol.dispose]();
    await pool[Symbol.asyncDispose]();
    expect(destroyed).toEqual([1]);
  });
});

it('gives events to listeners and the diagnostics channel, whatever another listener does', async () => {
  const { pool, events } = make({ name: 'heard' });
  const [published, dropped] = [vi.fn(), vi.fn()];
  subscribe('millpond:event', published);
  pool.subscribe(() => JSON.parse('{'));
  pool.subscribe(() => Promise.reject(new Error('listener')));
  pool.subscribe(dropped)();
  await pool.start();
  await pool.close();
  unsubscribe('millpond:event', published);
  expect(events).toEqual([
    { type: 'created', pool: 'heard' },
    { type: 'destroyed', pool: 'heard', reason: 'closed' },
  ]);
  expect([published.mock.calls.map(([event]) => event), dropped.mock.calls]).toEqual([events, []]);
});

it('gives a meter connect, wait and use times', async () => {
  const { pool } = make({ create: () => new Promise((resolve) => setTimeout(resolve, 30)) });
  const times = {};
  pool.measure(Object.fromEntries(['connect', 'wait', 'use'].map((kind) => [kind, (ms) => (times[kind] = ms)])));
  track(pool.use(() => new Promise((resolve) => setTimeout(resolve, 12))));
  await pass(50);
  expect(times).toEqual({ connect: 30, wait: 30, use: 12 });
});
