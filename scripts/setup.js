// Lets `npm start` and `npm test` be the only command on a bare clone.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// Installing runs `prepare`, which builds.
execSync(existsSync('node_modules/typescript') ? 'node scripts/build.js' : 'npm ci --include=dev', {
  stdio: 'inherit',
});
