// One user's test, to be run under each test framework's fake timers.
import assert from 'node:assert/strict';

const codeOf = (promise) => promise.catch((error) => error.code);

export async function survivesFakeTimers({ createPool, createCluster, createKeyedPool }, { fake, restore, advance }) {
  const options = { create: async () => ({}), max: 1, acquireTimeoutMs: 50, idleTimeoutMs: 200 };
  const kinds = [
    [createPool(options), {}],
    [createCluster({ ...options, nodes: 'a' }), {}],
    [createKeyedPool({ ...options, maxTotal: 1 }), { key: 'k' }],
  ];
  restore();
  for (const [pool, where] of kinds) {
    fake();
    const holder = await pool.acquire(where);
    const impatient = codeOf(pool.acquire({ ...where, timeoutMs: 100_000 }));
    advance(100_002);
    assert.equal(await impatient, 'ACQUIRE_TIMEOUT');
    // This caller leaves behind a timer that will never fire.
    const next = pool.acquire(where);
    holder.release();
    const second = await next;

    restore();
    assert.equal(await codeOf(pool.acquire(where)), 'ACQUIRE_TIMEOUT');
    second.release();
    await pool.use(() => {}, where);
    while (pool.stats().size > 0) await new Promise((resolve) => setTimeout(resolve, 20));

    fake();
    await pool.use(() => {}, where);
    await pool.close();
    restore();
  }
}
