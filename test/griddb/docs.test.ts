import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openServices } from 'millpond/services';
import { expect, it } from 'vitest';
import { GRIDDB_OPTIONS } from '../../src/griddb/options.js';
import { scratchFolder } from '../support/common.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { griddbTests } from './harness.js';
import { LOGIN } from './server.js';

const PAGE = 'docs/griddb.md';
const env = { GRIDDB_PASSWORD: LOGIN.password };
const { recorded } = griddbTests('docs');

recorded("runs the page's examples", async ({ front, sqlFront }) => {
  const replace = {
    "'127.0.0.1:10001'],": `'${front.address}'], sqlPort: ${sqlFront.port},`,
    'new Date()': 'new Date(0)',
  };
  const output = await runExamples(examplesIn(PAGE), { env, replace });
  expect(output.split('\n')).toEqual([
    '{ time: 2026-01-01T00:00:00.000Z, value: 0.5 }',
    'ROWS_FAILED 1',
    "[ { item: 'bolt' } ]",
    '40',
    'bolt',
    'washer',
    '0.5',
    '1',
    "[ { item: 'washer' } ]",
    '[ { time: 2026-01-01T00:00:00.000Z, mean: 0.5 } ]',
    '1',
    '39',
  ]);
});

recorded("opens the page's config file", async ({ front }) => {
  const folder = scratchFolder();
  const file = join(folder, 'millpond.yaml');
  writeFileSync(file, examplesIn(PAGE, 'yaml')[0].replaceAll(/grid-\w\.example:10001/g, front.address));
  await using services = await openServices(file, { env, monitor: 'none' });
  await expect(services.griddb('sensors').get('absent', 1)).rejects.toMatchObject({ code: 'UNKNOWN_TABLE' });
});

it('describes every option', () => {
  const page = readFileSync(new URL(`../../${PAGE}`, import.meta.url), 'utf8');
  expect(Object.keys(GRIDDB_OPTIONS).filter((key) => !page.includes(`\`${key}\``))).toEqual([]);
});
