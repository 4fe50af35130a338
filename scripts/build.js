import { execSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync, writeFileSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
// The live page's markup, styles and script ship as they are.
cpSync('src', 'dist', { recursive: true, filter: (path) => !path.endsWith('.ts') });
chmodSync('dist/cli/main.js', 0o755);

const { configSchema } = await import('../dist/services/schema.js');
writeFileSync('dist/schema.json', `${JSON.stringify(await configSchema(), undefined, 2)}\n`);
