// Lets `npm start` and `npm test` be the only command on a bare clone.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/typescript')) execSync('npm ci --include=dev', { stdio: 'inherit' });
