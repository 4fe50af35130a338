import { execSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
// The live page's markup, styles and script ship as they are.
cpSync('src', 'dist', { recursive: true, filter: (path) => !path.endsWith('.ts') });
