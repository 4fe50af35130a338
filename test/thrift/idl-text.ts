import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadThrift } from '../../src/thrift/index.js';
import { scratchFolder } from '../support/common.js';

/** Saves files, given by name, and gives their folder. */
export function saved(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Loads `source` as main.thrift, with `others` beside it. */
export function loadText(source, { others = {}, ...options } = {}) {
  return loadThrift(join(saved({ 'main.thrift': source, ...others }), 'main.thrift'), options);
}
