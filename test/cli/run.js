import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from '../support/script.js';

/** Runs the built command line. */
export function millpond(args, { env, cwd } = {}) {
  const options = { env: { ...process.env, ...env }, cwd, timeout: 25_000 };
  return new Promise((resolve) => {
    execFile(process.execPath, [join(ROOT, 'dist/cli/main.js'), ...args], options, (error, stdout, stderr) =>
      resolve({ status: error ? error.code : 0, stdout, stderr }),
    );
  });
}
