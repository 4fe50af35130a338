import { expect, it, vi } from 'vitest';
import { createPool } from '../../src/index.js';
import { AutoSize } from '../../src/pool/auto-size.js';
import { pass, rig, useFakeClock } from '../support/fakes.js';
import { SHAPES, servers, shareOfBest, simulate } from '../support/simulated-server.js';

useFakeClock();
const server = { shape: 'peak', lengths: 'random', callMs: 3 };

it('reaches 90 % of the best fixed size on nine in ten simulated servers, and follows a change', () => {
  const shares = [...servers(1)].flatMap((each) => shareOfBest(new AutoSize(0, 200), each));
  expect(shares.filter((share) => share >= 0.9).length / shares.length).toBeGreaterThan(0.9);
});

it('stays between min and max', () => {
  for (const [best, bound] of [
    [2, 10],
    [150, 30],
  ]) {
    const sizer = new AutoSize(10, 30);
    simulate(sizer, { ...server, phases: [{ best, seconds: 5 }] });
    expect(Math.abs(sizer.best - bound)).toBeLessThanOrEqual(3);
    expect(sizer.limit >= 10 && sizer.limit <= 30).toBe(true);
  }
});

it('tries nothing while nobody waits', () => {
  const sizer = new AutoSize(0, 200);
  simulate(sizer, { ...server, callers: 3, phases: [{ best: 50, seconds: 10 }] });
  expect(sizer.limit).toBe(4);
});

it('comes down when the server slows, though nobody was waiting', () => {
  const phases = [
    { best: 100, seconds: 12 },
    { best: 5, seconds: 15 },
  ];
  expect(shareOfBest(new AutoSize(0, 200), { ...server, callers: 50, phases })[1]).toBeGreaterThan(0.85);
});

it("moves a pool's limit, and shows it in stats and events", async () => {
  const { pool, eventsOf } = rig(createPool, { max: 200, autoSize: true });
  let [running, over] = [0, false];
  const work = async () => {
    running++;
    await new Promise((resolve) => setTimeout(resolve, (40 * running) / SHAPES.peak(running, 30)));
    running--;
  };
  const callers = Array.from({ length: 300 }, async () => {
    while (!over) await pool.use(work);
  });
  await pass(8000);
  expect(Math.abs(pool.stats().limit - 30)).toBeLessThan(10);
  expect(Math.abs(eventsOf('limit').at(-1).limit - 30)).toBeLessThan(10);
  over = true;
  await Promise.all([pass(2000), ...callers]);
  await pool.close();
  expect(vi.getTimerCount()).toBe(0);
});
