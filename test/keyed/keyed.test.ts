import { describe, expect, it, vi } from 'vitest';
import { createKeyedPool } from '../../src/index.js';
import { never, pass, releaseAll, rig, sleep, track, useFakeClock } from '../support/fakes.js';

useFakeClock();

function make(options = {}) {
  const made = rig(createKeyedPool, { max: 5, maxTotal: 5, ...options });
  const served = {};
  /** Keeps callers of one key looping on 10 ms calls. */
  const load = (key, callers) => {
    const loop = async () => {
      for (served[key] ??= 0; ; served[key]++) await made.pool.use(() => sleep(10), { key, timeoutMs: 60_000 });
    };
    for (let i = 0; i < callers; i++) void loop();
  };
  return { ...made, served, load };
}

it.each([
  [{ maxTotal: undefined }, 'maxTotal: is required'],
  [{ min: 1 }, 'min: is not an option'],
  [{ minIdle: 1 }, 'minIdle: is not an option'],
])('refuses %o', (options, text) => expect(() => make(options)).toThrow(text));

it.each([undefined, {}, { key: 7 }, { key: '' }, { key: null }])('refuses to lend for %o', async (options) => {
  const { pool } = make();
  await expect(pool.acquire(options)).rejects.toMatchObject({ code: 'INVALID_OPTION', message: /key/ });
  expect(pool.stats().keys).toBe(0);
});

it('gives each key its own connections, whatever it is called, and sums them up', async () => {
  const { pool } = make();
  await pool.start();
  for (const key of ['a', '__proto__', 'a']) expect(await pool.use((connection) => connection.key, { key })).toBe(key);
  expect(pool.stats()).toMatchObject({ keys: 2, size: 2, created: 2, borrows: 3, max: 5 });
});

describe('sharing the total', () => {
  it('closes the connection that has been idle longest for a key that needs its place', async () => {
    const { pool, destroyed } = make({ maxTotal: 3 });
    for (const key of ['a', 'b', 'c', 'a', 'd']) await pool.use(() => {}, { key });
    expect([destroyed, pool.stats().keys]).toEqual([[2], 3]);
  });

  it('opens nothing until the connection that makes way has closed', async () => {
    const { pool, attempts } = make({ maxTotal: 1, destroy: () => sleep(50) });
    await pool.use(() => {}, { key: 'a' });
    const caller = track(pool.acquire({ key: 'b' }));
    await pass(49);
    expect(attempts).toHaveLength(1);
    await pass(1);
    expect(caller.value.value.key).toBe('b');
  });

  it.each([1, 4])('lets no loud key starve a quiet one, with a concurrency of %i', async (concurrency) => {
    const { pool, load } = make({ concurrency });
    load('loud', 500);
    await pass(105);
    const quiet = track(pool.use(() => 'served', { key: 'quiet' }));
    await pass(20);
    expect(quiet.value).toBe('served');
  });

  it('gives busy keys equal shares, and then leaves their connections alone', async () => {
    const { pool, load, served } = make({ max: 6, maxTotal: 6 });
    load('first', 200);
    await pass(50);
    load('second', 10);
    load('third', 30);
    await pass(50);
    const [before, { created }] = [{ ...served }, pool.stats()];
    await pass(500);
    expect(Object.keys(served).map((key) => served[key] - before[key])).toEqual([100, 100, 100]);
    expect(pool.stats().created).toBe(created);
  });

  it('lets more keys than places take turns', async () => {
    const { pool } = make({ maxTotal: 1 });
    const order = [];
    for (const key of 'aaabbbccc') track(pool.use(() => order.push(key), { key }));
    await pass();
    expect(order.join('')).toBe('abcabcabc');
  });

  it('makes a turn last as long as its connect did', async () => {
    const { load, served } = make({ maxTotal: 1, create: () => sleep(100) });
    load('a', 5);
    load('b', 5);
    await pass(2000);
    expect(served).toEqual({ a: 50, b: 50 });
  });

  it('bounds the callers of all keys together', async () => {
    const { pool, hold } = make({ maxTotal: 1, maxWaiting: 2 });
    await hold(1, { key: 'a' });
    const callers = ['a', 'b', 'c'].map((key) => track(pool.acquire({ key })));
    await pass();
    expect(callers.map(({ error }) => error?.code)).toEqual([undefined, undefined, 'QUEUE_FULL']);
    expect(pool.stats()).toMatchObject({ waiting: 2, refused: 1, keys: 2 });
  });

  it('says that the total is what a caller waited for', async () => {
    const { pool, hold } = make({ maxTotal: 2 });
    await hold(2, { key: 'a' });
    const caller = track(pool.acquire({ key: 'b' }));
    await pass(5001);
    expect(caller.error.message).toContain('all keys together hold 2 of maxTotal 2');
  });

  it('is resized live', async () => {
    const { pool, hold } = make({ maxTotal: 2 });
    const leases = track(hold(4, { key: 'a' }));
    pool.resize({ maxTotal: 4 });
    await pass();
    releaseAll(leases.value);
    pool.resize({ maxTotal: 1 });
    expect(pool.stats()).toMatchObject({ size: 1, max: 1 });
    expect(() => pool.resize({ min: 1 })).toThrow('min: is not an option');
  });
});

describe("one key's outage", () => {
  it('fails only its own callers, and names the key to no monitor', async () => {
    const create = ({ key }) => key === 'acme' && Promise.reject(new Error('refused'));
    const { pool, events } = make({ create });
    const callers = ['acme', 'other'].map((key) => track(pool.use(() => 'served', { key })));
    await pass(500);
    expect(callers.map(({ value, error }) => value ?? error.code)).toEqual(['CONNECT_FAILED', 'served']);
    expect([pool.stats().down, events.filter(({ type }) => type === 'down')]).toEqual([false, []]);
    expect(JSON.stringify([events, pool.stats(), callers[0].error.message])).not.toContain('acme');
  });

  it('takes one place, however many callers it has', async () => {
    const { pool, hold } = make({ create: ({ key }) => key === 'hung' && never() });
    for (let i = 0; i < 50; i++) track(pool.acquire({ key: 'hung' }));
    await hold(4, { key: 'well' });
    for (let i = 0; i < 8; i++) expect(await pass(500).then(() => pool.stats().creating)).toBeLessThanOrEqual(1);
  });

  it('is not retried at the pace of its callers, nor once they have gone', async () => {
    const refusal = Object.assign(new Error('no such tenant'), { permanent: true });
    const { pool, attempts } = make({ create: () => Promise.reject(refusal) });
    let calling = true;
    void (async () => {
      while (calling) await pool.acquire({ key: 'a' }).catch(() => {});
    })();
    await pass(1000);
    calling = false;
    await pass(10_000);
    expect([attempts.length < 12, pool.stats().keys, vi.getTimerCount()]).toEqual([true, 0, 0]);
  });
});

it('forgets unused keys, but not what they added to the totals', async () => {
  const { pool } = make({ idleTimeoutMs: 1000 });
  await Promise.all(Array.from({ length: 200 }, (_, key) => pool.use(() => {}, { key: `${key}` })));
  expect(pool.stats().keys).toBe(5);
  await pass(1300);
  expect(pool.stats()).toMatchObject({ keys: 0, size: 0, borrows: 200, created: 200, destroyed: 200 });
  expect(vi.getTimerCount()).toBe(0);
});

it("clears one key's connections, or all", async () => {
  const { pool, destroyed } = make();
  for (const key of 'abc') await pool.use(() => {}, { key });
  pool.clear({ key: 'b' });
  pool.clear({ key: 'unknown' });
  expect(() => pool.clear({ key: undefined })).toThrow('key: is required');
  expect(destroyed).toEqual([2]);
  pool.clear();
  expect(destroyed).toEqual([2, 1, 3]);
});

it('serves the callers of every key before it closes', async () => {
  const { pool, made, destroyed } = make({ maxTotal: 1 });
  const callers = Array.from('abca', (key) => track(pool.use(() => sleep(10).then(() => key), { key })));
  const closed = track(pool.close());
  await expect(pool.acquire({ key: 'd' })).rejects.toMatchObject({ code: 'POOL_CLOSED' });
  await pass(40);
  expect([callers.map(({ value }) => value).join(''), closed.settled]).toEqual(['abca', true]);
  expect(destroyed).toHaveLength(made.length);
});
