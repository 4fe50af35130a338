import { expect, it } from 'vitest';
import { runScript } from '../support/script.js';

const run = (body, flags?) => runScript(`import { createPool, createCluster } from 'millpond';\n${body}`, { flags });

it('idle-pool-holds-process: a script with an open, watched pool ends by itself', async () => {
  const body = `
    const options = { min: 2, keepaliveMs: 50, maxLifetimeMs: 60000, create: () => ({}), validate: async () => true };
    for (const pool of [createPool(options), createCluster({ ...options, nodes: 'a:1,b:1' })]) {
      pool.watch();
      console.log(await pool.use(() => 'used'));
    }`;
  expect(await run(body)).toBe('used\nused');
});

it('a pool that keeps trying through an outage does not hold the process', async () => {
  const body = `
    let evict;
    const pool = createPool({ min: 1, create(context) { if (evict) throw new Error('refused'); evict = context.evict; } });
    await pool.start();
    evict();
    console.log(await pool.acquire().catch((error) => error.code));`;
  expect(await run(body)).toBe('CONNECT_FAILED');
});

it('a node whose connects hang does not hold the process once the cluster has started', async () => {
  const body = `
    const create = ({ node }) => node === 'a' || new Promise(() => {});
    await createCluster({ nodes: 'a,b', create, createTimeoutMs: 60000 }).start();
    console.log('started');`;
  expect(await run(body)).toBe('started');
});

it('exits-with-waiter: a waiting caller, start() and close() each keep the process alive', async () => {
  const body = `
    const never = () => new Promise(() => {});
    const full = createPool({ max: 1, create: () => 1, destroy: never, acquireTimeoutMs: 50, destroyTimeoutMs: 50 });
    await full.acquire();
    console.log(await full.acquire().catch((error) => error.code));
    console.log(await createPool({ create: never, createTimeoutMs: 20 }).start().catch((error) => error.code));
    await full.close({ timeoutMs: 50 });
    console.log('closed');`;
  expect(await run(body)).toBe('ACQUIRE_TIMEOUT\nCONNECT_FAILED\nclosed');
});

it('a waiting caller costs under 300 bytes, its promise included', async () => {
  const body = `
    const pool = createPool({ max: 1, create: () => 1, acquireTimeoutMs: 60000 });
    await pool.acquire();
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    const before = heap();
    for (let i = 0; i < 200000; i++) pool.acquire();
    console.log((heap() - before) / pool.stats().waiting);
    process.exit();`;
  expect(Number(await run(body, ['--expose-gc']))).toBeLessThan(300);
});
