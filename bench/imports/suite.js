// The time to import each entry point in a new process whose module loader has already run once. Median of 15.
import { execFileSync } from 'node:child_process';
import { median, printHeader, printRow } from '../harness.js';

const GOALS_MS = { millpond: 15, 'millpond/thrift': 60, 'millpond/kudu': 60, 'millpond/griddb': 60 };

function importMs(entry) {
  const source = `await import('./build/base/spec.js'); const began = performance.now(); await import('${entry}'); console.log(performance.now() - began);`;
  return Number(
    execFileSync(process.execPath, ['--input-type=module', '--eval', source], {
      cwd: new URL('../..', import.meta.url),
    }),
  );
}

export default function suite() {
  printHeader(['Import', 'Time', 'Goal']);
  for (const [entry, goal] of Object.entries(GOALS_MS)) {
    const ms = median(Array.from({ length: 15 }, () => importMs(entry)));
    printRow(`\`${entry}\``, `${ms.toFixed(1)} ms`, `${goal} ms${ms > goal ? ', missed' : ''}`);
  }
}
