// Borrow and return on 10 open connections with a 5 s time-out and no I/O, so that only the pool is timed.
// Peers get the same limits, and a validation hook only in the row that says so.
import { compare, node, printHeader } from '../harness.js';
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

export default async function suite() {
  printHeader();
  for (const [title, goal, work] of CASES) {
    const names = Object.keys(POOLS).filter((name) => !(work.validate && name === '@databases/connection-pool'));
    const contenders = Object.fromEntries(
      names.map((name) => [name, node(new URL('contender.js', import.meta.url), name)]),
    );
    await compare({ title, goal, contenders, work });
  }
}
