import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a module in a process of its own, where `millpond` is the built package. Rejects unless it exits cleanly by itself. */
export async function runScript(source, { cwd = ROOT, env, flags = [], timeout = 25_000 } = {}) {
  const args = [...flags, '--input-type=module', '--eval', source];
  const { stdout } = await promisify(execFile)(process.execPath, args, {
    cwd,
    env: { ...process.env, ...env },
    timeout,
  });
  return stdout.trim();
}
