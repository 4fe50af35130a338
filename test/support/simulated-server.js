// A server on a simulated clock. Its calls share it, and past its best size it gets no faster, or slower.
import { seeded } from './random.js';

/** Work done per millisecond with `n` calls under way; one call alone does 1. */
export const SHAPES = {
  plateau: (n, best) => Math.min(n, best),
  peak: (n, best) => (n <= best ? n : best * (best / n) ** 0.5),
  cliff: (n, best) => (n <= best ? n : best * (best / n) ** 1.5),
  // The universal scalability law, with its top at `best`.
  rounded: (n, best) => n / (1 + 0.02 * (n - 1) + (0.98 / best ** 2) * n * (n - 1)),
};

export const LENGTHS = {
  even: (random) => 0.8 + 0.4 * random(),
  random: (random) => -Math.log(1 - random()),
  // One call in ten is ten times longer.
  mixed: (random) => (random() < 0.1 ? 10 : 1) / 1.9,
};

const SAMPLE_EVERY_MS = 20;
const NOISE_EVERY_MS = 50;

/**
 * Runs `callers` against the server through `sizer`, whose `limit` it obeys, for each phase in turn.
 * Gives each phase's calls per second, second by second.
 */
export function simulate(sizer, { phases, shape, lengths, callMs, noise = 0.1, callers = 1000, seed = 1 }) {
  const [random, weather] = [seeded(seed), seeded(seed + 1000)];
  // Each call under way, as the amount of shared progress at which it ends.
  let calls = [];
  let [time, progress, completed, speed] = [0, 0, 0, 1];
  const tick = (best) => {
    if (time % NOISE_EVERY_MS === 0) speed = 1 + noise * (2 * weather() - 1);
    const start = (at) => at + callMs * LENGTHS[lengths](random);
    const room = Math.min(sizer.limit, callers);
    while (calls.length < room) calls.push(start(progress));
    progress += (speed * SHAPES[shape](calls.length, best)) / calls.length;
    let surplus = calls.length - room;
    for (let i = 0; i < calls.length; i++) {
      while (calls[i] <= progress) {
        completed++;
        calls[i] = surplus-- > 0 ? Infinity : start(calls[i]);
      }
    }
    if (calls.length > room) calls = calls.filter(Number.isFinite);
    if (++time % SAMPLE_EVERY_MS === 0)
      sizer.observe?.({ time, completed, active: calls.length, waiting: callers - calls.length });
  };
  return phases.map(({ best, seconds }) =>
    Array.from({ length: seconds }, () => {
      const before = completed;
      for (let ms = 0; ms < 1000; ms++) tick(best);
      return completed - before;
    }),
  );
}

/** For each phase, the sizer's throughput from its tenth second on, as a share of the best fixed size's. */
export function shareOfBest(sizer, server) {
  const total = (rates) => rates.slice(10).reduce((sum, rate) => sum + rate, 0);
  const callers = server.callers ?? Infinity;
  return simulate(sizer, server).map((rates, index) => {
    const phase = server.phases[index];
    return total(rates) / total(simulate({ limit: Math.min(phase.best, callers) }, { ...server, phases: [phase] })[0]);
  });
}

/** Every shape, call length and change of best size. */
export function* servers(seed, seconds = 15) {
  const changes = [
    [2, 20],
    [5, 150],
    [20, 2],
    [60, 12],
    [150, 40],
    [12, 60],
  ];
  for (const shape of Object.keys(SHAPES)) {
    for (const [lengths, callMs] of [
      ['even', 20],
      ['random', 2],
      ['mixed', 5],
    ]) {
      for (const sizes of changes)
        yield { shape, lengths, callMs, seed: seed++, phases: sizes.map((best) => ({ best, seconds })) };
    }
  }
}
