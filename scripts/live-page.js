// Makes the live page one string in one module, so that it needs no file at run time and survives any bundler.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

export const LIVE_PAGE = 'virtual:live-page';

const pathOf = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
// A browser hashes what it parsed, and it parses CRLF as LF.
const read = (path) => readFileSync(pathOf(path), 'utf8').replaceAll('\r\n', '\n');
const allow = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

async function pageModule() {
  const { output } = await build({
    input: pathOf('src/monitor/page/main.ts'),
    write: false,
    output: { format: 'iife', minify: true },
  });
  const script = `/* Includes uPlot.\n\n${read('node_modules/uplot/LICENSE')}*/\n${output[0].code}`;
  const style = read('node_modules/uplot/dist/uPlot.min.css') + read('src/monitor/page/style.css');
  const html = read('src/monitor/page/index.html')
    .replace('<!-- style -->', () => `<style>${style}</style>`)
    .replace('<!-- script -->', () => `<script>${script}</script>`);
  const policy = `default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'`;
  return `export const html = ${JSON.stringify(html)};\nexport const policy = ${JSON.stringify(policy)};\n`;
}

/** A plugin for the build and for vitest. */
export const livePage = () => ({
  name: 'live-page',
  resolveId: (id) => (id === LIVE_PAGE ? '\0live-page' : undefined),
  load: (id) => (id === '\0live-page' ? pageModule() : undefined),
});
