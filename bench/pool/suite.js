// Borrow and return on 10 open connections with a 5 s time-out and no I/O, so that only the pool is timed.
// Peers get the same limits, and a validation hook only in the row that says so.
import { compare, figure, median, node, printHeader, printRow, race, rateOf, selected } from '../harness.js';
import { POOLS } from './pools.js';

const CASES = [
  ['Borrow and return, 1 caller', 1, { callers: 1 }],
  ['The same, 100 callers', 2, { callers: 100 }],
  ['The same, 10,000 callers', 2, { callers: 10_000 }],
  ['1,000 callers, each holding across an event-loop turn', 1.2, { callers: 1000, hold: true }],
  ['`use`, 100 callers', undefined, { callers: 100, use: true }],
  ['A signal on each borrow (peers take none), 100 callers', undefined, { callers: 100, signal: true }],
  ['Validation on every borrow, 100 callers', undefined, { callers: 100, validate: true }],
  ['1,000 connections, 100,000 callers', undefined, { callers: 100_000, max: 1000 }],
];

const KEYED_CASES = [
  ['Borrow and return over 100 keys, 1,000 callers', 2, { keys: 100, callers: 1000, maxTotal: 500 }],
  ['The same under a total of 100, each caller keeping to its key', 2, { keys: 100, callers: 1000, maxTotal: 100 }],
  [
    'The same with keys at random, which closes connections (the peer closes none)',
    undefined,
    { keys: 100, callers: 1000, maxTotal: 100, roam: true },
  ],
];

const script = (name, ...args) => node(new URL(name, import.meta.url), ...args);
const micros = (rounds) => 1e6 / rateOf(rounds);
const verdict = (goal, met) => `${goal}${met ? '' : ', missed'}`;

/** Gives the rounds of two sizes of one piece of work, measured side by side. */
async function twoSizes(name, sizes, work) {
  const contenders = Object.fromEntries(sizes.map((size) => [size, script(name, 'millpond', size)]));
  return Object.values(await race(contenders, work, { warmUpRounds: 1 }));
}

const SCALING_CASES = {
  async '10,000 keys under a total of 100, against 1,000 keys'() {
    const [few, many] = await twoSizes('keys.js', [1000, 10_000], { callers: 1000, maxTotal: 100, roam: true });
    const ratio = micros(many) / micros(few);
    return [`${figure(micros(many))} µs against ${figure(micros(few))} µs a borrow`, verdict('within 2x', ratio <= 2)];
  },
  async 'Memory left by 10,000 keys once they are idle'() {
    const [executable, ...args] = script('keys.js', 'millpond', 10_000);
    const { millpond } = await race(
      { millpond: [executable, '--expose-gc', ...args] },
      { memory: true, maxTotal: 100 },
    );
    const bytes = Math.max(0, median(millpond.map(({ leftBytes }) => leftBytes))) / 10_000;
    return [`${bytes.toFixed(1)} bytes a key`, verdict('none', bytes < 8)];
  },
  async 'Leases that end before a high caller behind 10,000 low ones is served'() {
    const { createPool } = await import('millpond');
    const pool = createPool({ create: () => ({}) });
    const held = await Promise.all(Array.from({ length: 10 }, () => pool.acquire()));
    let ended = 0;
    const low = Array.from({ length: 10_000 }, () => pool.use(() => ended++, { priority: 'low' }));
    const high = pool.use(() => ended, { priority: 'high' });
    ended++;
    held.pop().release();
    const waitedFor = await high;
    for (const lease of held) lease.release();
    await Promise.all([...low, pool.close()]);
    return [waitedFor, verdict('1', waitedFor === 1)];
  },
  async 'Borrow and return on 1,000 nodes, against 10, 100 callers'() {
    const [few, many] = await twoSizes('nodes.js', [10, 1000], { callers: 100 });
    const ratio = micros(many) / micros(few);
    return [`${figure(micros(many))} µs against ${figure(micros(few))} µs a borrow`, verdict('within 2x', ratio <= 2)];
  },
  async 'A burst of 5,000 callers on 1,000 cold nodes, against 10'() {
    const [few, many] = await twoSizes('nodes.js', [10, 1000], { burst: 5000 });
    return [
      `${figure(micros(many))} µs against ${figure(micros(few))} µs a caller`,
      verdict('within 2x', micros(many) <= 2 * micros(few)),
    ];
  },
};

export default async function suite() {
  printHeader();
  for (const [title, goal, work] of CASES) {
    const names = Object.keys(POOLS).filter((name) => !(work.validate && name === '@databases/connection-pool'));
    const contenders = Object.fromEntries(names.map((name) => [name, script('contender.js', name)]));
    await compare({ title, goal, contenders, work });
  }
  for (const [title, goal, { keys, ...work }] of KEYED_CASES) {
    const contenders = Object.fromEntries(
      ['millpond', 'generic-pool'].map((name) => [name, script('keys.js', name, keys)]),
    );
    await compare({ title, goal, contenders, work });
  }
  console.log();
  printHeader(['Case', 'Measured', 'Goal']);
  for (const [title, run] of Object.entries(SCALING_CASES)) if (selected(title)) printRow(title, ...(await run()));
}
