import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

const own = (name: string): Promise<string> => readFile(new URL(`page/${name}`, import.meta.url), 'utf8');
const uplot = (name: string): Promise<string> =>
  readFile(createRequire(import.meta.url).resolve(`uplot/dist/${name}`), 'utf8');

// A browser hashes what it parsed, and it parses CRLF as LF.
const joined = async (...parts: Promise<string>[]): Promise<string> =>
  (await Promise.all(parts)).join('\n').replaceAll('\r\n', '\n');
const allow = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** The page as one document, so that it works under any path, with a policy that lets nothing else load or run. */
export async function buildPage(): Promise<{ html: string; policy: string }> {
  const [markup, style, script] = await Promise.all([
    own('index.html'),
    joined(uplot('uPlot.min.css'), own('style.css')),
    joined(uplot('uPlot.iife.min.js'), own('charts.js'), own('app.js')),
  ]);
  return {
    html: markup
      .replace('<!-- style -->', () => `<style>${style}</style>`)
      .replace('<!-- script -->', () => `<script>${script}</script>`),
    policy: `default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'`,
  };
}
