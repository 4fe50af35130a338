import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { scratchFolder } from '../support/common.js';
import { ROOT } from '../support/script.js';

const node = async (cwd, ...args) => (await promisify(execFile)(process.execPath, args, { cwd })).stdout.trim();

const IMPORTS = `
  import { createPool } from 'millpond';
  import { attachMonitors } from 'millpond/monitor';`;

const VISIT = `
  async function visit() {
    const monitoring = await attachMonitors([createPool({ create: () => ({}) })], { type: 'http', port: 0 });
    const at = async (path) => (await fetch(monitoring.url + path)).text();
    const [page, metrics] = [await at(''), await at('metrics')];
    await monitoring.close();
    return [/<title>millpond.*<script>.*uPlot/s.test(page), metrics.includes('millpond_up{pool="pool"} 1')].join();
  }`;

it.each([
  ['esm', 'app.mjs'],
  ['cjs', 'app.cjs'],
])('serves the page and the metrics from a one-file %s bundle, with nothing beside it', async (format, name) => {
  const folder = scratchFolder();
  const stdin = { contents: `${IMPORTS}${VISIT} visit().then(console.log);`, resolveDir: ROOT };
  const { warnings } = await build({ stdin, bundle: true, platform: 'node', format, outfile: join(folder, name) });
  expect(warnings).toEqual([]);
  expect(await node(folder, '--disallow-code-generation-from-strings', name)).toBe('true,true');
});

it('serves them under Jest', { timeout: 90_000 }, async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/millpond'));
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ jest: { transform: {}, testTimeout: 60_000 } }));
  writeFileSync(
    join(folder, 'page.test.mjs'),
    `${IMPORTS}${VISIT} test('the page', async () => expect(await visit()).toBe('true,true'));`,
  );
  const jest = join(ROOT, 'node_modules/jest/bin/jest.js');
  const printed = await node(folder, '--experimental-vm-modules', jest, '--json', '--no-watchman', '--no-cache');
  expect(JSON.parse(printed)).toMatchObject({ success: true, numPassedTests: 1 });
});
