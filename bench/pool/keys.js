// Borrows over many keys, five connections to a key at most, with no I/O.
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../../test/support/random.js';
import { contend } from '../harness.js';

const [name, keyCount] = process.argv.slice(2);
const KEYS = Array.from({ length: Number(keyCount) }, (_, index) => `tenant-${index}`);
const hooks = { create: async () => ({}), destroy: async () => {} };
const job = async () => {};

const KEYED = {
  async millpond(maxTotal) {
    const { createKeyedPool } = await import('millpond');
    const pool = createKeyedPool({ ...hooks, max: 5, maxTotal });
    return (key) => pool.use(job, { key });
  },
  // The semaphore bounds leases, not connections: this peer keeps up to five for every key that it has seen.
  async 'generic-pool'(maxTotal) {
    const { createPool } = (await import('generic-pool')).default;
    const pools = new Map();
    const waiting = [];
    let free = maxTotal;
    return async (key) => {
      if (free > 0) free--;
      else await new Promise((resolve) => waiting.push(resolve));
      try {
        if (!pools.has(key)) pools.set(key, createPool(hooks, { max: 5, acquireTimeoutMillis: 5000 }));
        return await pools.get(key).use(job);
      } finally {
        if (waiting.length > 0) waiting.shift()();
        else free++;
      }
    };
  },
};

const kept = [];
async function memoryLeft(maxTotal) {
  const { createKeyedPool } = await import('millpond');
  const pool = createKeyedPool({ ...hooks, maxTotal, idleTimeoutMs: 20 });
  const heap = () => (globalThis.gc(), process.memoryUsage().heapUsed);
  kept.push(pool);
  const before = heap();
  await Promise.all(KEYS.map((key) => pool.use(job, { key }))).then(() => {});
  while (pool.stats().keys > 0) await sleep(10);
  return { count: KEYS.length, leftBytes: heap() - before };
}

const random = seeded(1);
let use;
await contend(async ({ ms, callers, maxTotal, roam, memory }) => {
  if (memory) return memoryLeft(maxTotal);
  use ??= await KEYED[name](maxTotal);
  const until = performance.now() + ms;
  let count = 0;
  let over = false;
  const caller = async (_, index) => {
    while (!over) {
      await use(roam ? random.pick(KEYS) : KEYS[index % KEYS.length]);
      if (++count % 256 === 0 && performance.now() >= until) over = true;
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return { count };
});
