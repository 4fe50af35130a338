import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const times = (length, make) => Array.from({ length }, (_, index) => make(index));

/** The error that a promise must reject with. */
export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('it did not fail')),
    (error) => error,
  );

/** A new folder, which goes when the test ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'millpond-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}
