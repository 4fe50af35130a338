import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { POOL_OPTIONS } from '../../src/pool/options.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { ROOT } from '../support/script.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

it("runs the pool page's examples", async () => {
  const echo = createServer((socket) => socket.on('error', () => {}).pipe(socket)).listen(0, '127.0.0.1');
  await once(echo, 'listening');
  const [pool, cluster, keyed] = examplesIn('docs/pool.md');
  expect(await runExamples(pool, { replace: { 7000: String(echo.address().port) } })).toBe('hello');
  expect(await runExamples(cluster)).toBe('c:9090');
  expect(await runExamples(keyed)).toBe('acme');
  echo.close();
});

it.each([
  ['docs/sizing.md', '4'],
  ['docs/migrating.md', 'true'],
])('runs the example in %s', async (page, output) => expect(await runExamples(examplesIn(page))).toBe(output));

it('describes every pool option and every error code', () => {
  const codes = [...read('src/base/errors.ts').matchAll(/\| '([A-Z_]+)'/g)].map(([, code]) => code);
  expect(codes.length).toBeGreaterThan(10);
  expect(codes.filter((code) => !read('docs/errors.md').includes(`| \`${code}\``))).toEqual([]);
  expect(Object.keys(POOL_OPTIONS).filter((key) => !read('docs/pool.md').includes(`\`${key}\``))).toEqual([]);
});

it('has no broken link between pages', () => {
  for (const page of ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)]) {
    if (!page.endsWith('.md')) continue;
    for (const [, target] of read(page).matchAll(/\]\((?!https?:)([^)#]+\.\w+)/g))
      expect(read(join(page, '..', target))).not.toBe('');
  }
});
