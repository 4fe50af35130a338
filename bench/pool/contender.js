import { contend } from '../harness.js';
import { POOLS } from './pools.js';

const CHECK_CLOCK_EVERY = 256;
const turn = () => new Promise(setImmediate);
const job = async () => {};
let pool;

/** What a user writes where the pool has no `use` of its own. */
async function useByHand(work) {
  const held = await pool.acquire();
  try {
    return await work(held);
  } finally {
    pool.release(held);
  }
}

// Not the harness's `load`, whose extra promise for each call would cost as much as the borrow.
await contend(async ({ ms, callers, hold, use, max = 10, ...options }) => {
  pool ??= await POOLS[process.argv[2]]({ max, ...options });
  const { acquire, release, use: withConnection = useByHand } = pool;
  const until = performance.now() + ms;
  let count = 0;
  let over = false;
  const caller = async () => {
    while (!over) {
      if (use) await withConnection(job);
      else {
        const held = await acquire();
        if (hold) await turn();
        release(held);
      }
      if (++count % CHECK_CLOCK_EVERY === 0 && performance.now() >= until) over = true;
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return { count };
});
