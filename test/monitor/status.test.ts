import { describe, expect, it } from 'vitest';
import { createCluster } from '../../src/index.js';
import { times } from '../support/common.js';
import { gate, pass, useFakeClock } from '../support/fakes.js';
import { ask, askJson, attach, loopingCallers, plainPool, switchedPool, traffic } from './support.js';

const MOUNTED = { type: 'http', listen: false };
const hold = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms));

/** Gives the state and its reason, having checked that the page, /health, /stats and the metric agree. */
async function watch(pool) {
  const monitoring = await attach([pool], MOUNTED);
  return async () => {
    const [{ state, reason }] = monitoring.health().services;
    const [live, health, stats] = await Promise.all(
      ['/live', '/health', '/stats'].map((path) => askJson(monitoring, path)),
    );
    for (const shown of [live.services[0], health.services[0], stats[0]])
      expect(shown).toMatchObject({ state, reason });
    expect((await ask(monitoring, '/metrics')).match(/^millpond_state.* 1$/gm)).toEqual([
      `millpond_state{pool="pool",state="${state}"} 1`,
    ]);
    return `${health.healthy ? 200 : 503} ${state}: ${reason}`;
  };
}

describe("a service's state", () => {
  useFakeClock();

  it('goes from starting through well and down to closed', async () => {
    const connecting = gate();
    let create = () => connecting.promise;
    const pool = plainPool({ create: () => create(), min: 1 });
    const status = await watch(pool);
    void pool.start();
    await pass(2000);
    expect(await status()).toBe('200 starting: no connection has been made yet');
    connecting.resolve({});
    await pass();
    expect(await status()).toBe('200 well: no sign of trouble');
    create = () => Promise.reject(new Error('no route'));
    pool.clear();
    await pass(2000);
    expect(await status()).toBe('503 down: cannot connect: no route');
    await pool.close();
    expect(await status()).toBe('503 closed: it takes no more callers');
  });

  it('is well for a full pool that keeps up, and for one long lease', async () => {
    const pool = plainPool({ max: 4 });
    const status = await watch(pool);
    const stop = loopingCallers(12, () => pool.use(hold(7)));
    await pass(6000);
    expect([pool.stats().waiting, await status()]).toEqual([8, '200 well: no sign of trouble']);
    stop();
    void pool.use(hold(20_000));
    await pass(15_000);
    expect(await status()).toBe('200 well: no sign of trouble');
  });

  it('is degraded by a long queue', async () => {
    const pool = plainPool({ max: 4 });
    const status = await watch(pool);
    loopingCallers(60, () => pool.use(hold(50)));
    await pass(4000);
    expect(await status()).toBe('200 degraded: 56 callers waiting, a queue of about 700 ms');
  });

  it('is degraded while nothing comes back, failing once callers time out, and well soon after', async () => {
    const pool = plainPool({ max: 1, acquireTimeoutMs: 5000 });
    const lease = await pool.acquire();
    const status = await watch(pool);
    traffic(pool, { everyMs: 100, holdMs: 1 });
    await pass(3050);
    expect(await status()).toMatch(/^200 degraded: 3\d callers waiting, and nothing has come back for 2 s$/);
    await pass(7000);
    expect(await status()).toMatch(/^200 failing: (\d+) of \1 callers got no connection in 5 s; /);
    lease.release();
    await pass(6000);
    expect(await status()).toBe('200 well: no sign of trouble');
  });

  it('stays failing between waves of time-outs', async () => {
    const pool = plainPool({ max: 1, acquireTimeoutMs: 20_000 });
    await pool.acquire();
    const status = await watch(pool);
    loopingCallers(20, () => pool.acquire());
    await pass(21_000);
    for (let second = 0; second < 45; second += 5) {
      expect(await status()).toMatch(/^200 failing/);
      await pass(5000);
    }
  });

  it('is only degraded by one failure of a quiet service, and forgets it', async () => {
    const pool = plainPool({ max: 1 });
    await pool.acquire();
    const status = await watch(pool);
    pool.acquire({ timeoutMs: 10 }).catch(() => {});
    await pass(1000);
    expect(await status()).toBe('200 degraded: 1 of 1 caller got no connection in 1 s');
    await pass(31_000);
    expect(await status()).toMatch(/^200 well/);
  });

  it('is degraded by a dead node, and by leaked leases', async () => {
    const { pool, stop, start } = switchedPool({ nodes: ['a', 'b'], min: 1, leakAfterMs: 5000 }, createCluster);
    await pool.start();
    const status = await watch(pool);
    stop('b');
    await pass(2000);
    expect(await status()).toBe('200 degraded: 1 of 2 nodes is down');
    start('b');
    await Promise.all(times(2, () => pool.acquire()));
    await pass(20_000);
    expect(await status()).toBe('200 degraded: 2 leases held past leakAfterMs');
  });
});
