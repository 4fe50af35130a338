// Compiles `src` to `build`, a file for each file, and bundles that into `dist`: Node loads each file at a fixed cost.
import { execSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { build } from 'rolldown';
import { LIVE_PAGE, livePage } from './live-page.js';

for (const folder of ['build', 'dist']) rmSync(folder, { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });

const { exports, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = [...Object.values(exports).flatMap((entry) => entry.default ?? []), bin.millpond];
const names = entries.map((path) => /dist\/(.+)\.js/.exec(path)[1]);
await build({
  input: Object.fromEntries(names.map((name) => [name, `./build/${name}.js`])),
  external: (id) => !id.startsWith('.') && !isAbsolute(id) && id !== LIVE_PAGE,
  plugins: [livePage()],
  platform: 'node',
  output: {
    dir: 'dist',
    chunkFileNames: 'chunks/[name].js',
    codeSplitting: { groups: [{ name: 'core', test: /build.(base|pool|cluster).(?!resolver|modules)[\w-]+\.js$/ }] },
  },
});
chmodSync(bin.millpond, 0o755);

const { configSchema } = await import('../build/services/schema.js');
writeFileSync('dist/schema.json', `${JSON.stringify(await configSchema(), undefined, 2)}\n`);
