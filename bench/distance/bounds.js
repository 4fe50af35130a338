import { runScript } from '../../test/support/script.js';
import { figure, printRow, selected } from '../harness.js';

export const DISTANCES_MS = [1, 20];
/** Far above the time that either side takes to act, so that round trips can be counted. */
export const COUNTING_MS = 250;

/** Prints one row for a figure that must not pass `goal`. */
export async function bound(title, goal, unit, measure) {
  if (!selected(title)) return;
  const value = await measure();
  printRow(title, `${figure(value)} ${unit}`, `${figure(goal)} ${unit}${value <= goal ? '' : ', missed'}`);
}

/**
 * The longest that a write waits, in ms, when it is made with, or at some point during, another caller's write of a million
 * rows. `connect` is code that gives a client, whose `method` writes rows of an `id` and a text `c0`.
 */
export async function loneWriteMs(connect, method, table) {
  const printed = await runScript(
    `const client = await ${connect};
    const write = (rows) => client.${method}('${table}', rows);
    await write({ id: -1 });
    let [isOver, longest] = [false, 0];
    const bulk = write(Array.from({ length: 1e6 }, (_, id) => ({ id, c0: 'some text' }))).finally(() => (isOver = true));
    for (let id = -2; !isOver; id--) {
      const began = performance.now();
      await write({ id });
      longest = Math.max(longest, performance.now() - began);
    }
    await bulk;
    await client.close();
    console.log(longest);`,
    { timeout: 60_000 },
  );
  return Number(printed);
}
