import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { ROOT } from '../support/script.js';

it('ends each mutated reply in a value or a coded error, in bounded time and memory', {
  timeout: 130_000,
}, async () => {
  const args = ['--max-old-space-size=128', 'test/griddb/fuzz.js', '30000', '200'];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, timeout: 120_000 });
  const { decoders, client, kinds, peakMb } = JSON.parse(stdout);
  expect(kinds).toBe(12);
  expect(Math.min(decoders.value, decoders.PROTOCOL_ERROR)).toBeGreaterThan(3000);
  expect(Object.keys(client).length).toBeGreaterThan(1);
  expect(peakMb).toBeLessThan(400);
});
