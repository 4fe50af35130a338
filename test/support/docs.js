import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, runScript } from './script.js';

/** The fenced blocks of one language in a page, such as `docs/pool.md`. */
export function examplesIn(page, language = 'js') {
  const blocks = readFileSync(join(ROOT, page), 'utf8').matchAll(/^```(\w+)\n(.*?)^```$/gms);
  const found = [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
  if (found.length === 0) throw new Error(`${page} has no ${language} example`);
  return found;
}

/**
 * Runs examples as one module against the built package, and gives what it printed.
 * `replace` swaps text such as addresses; `before` and `after` supply what the page takes for granted.
 */
export function runExamples(examples, { replace = {}, before = '', after = '', ...options } = {}) {
  let source = [examples].flat().join('\n');
  for (const [from, to] of Object.entries(replace)) source = source.replaceAll(from, () => to);
  return runScript(`${before}\n${source}\n${after}`, options);
}
