import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './loopback.js';

const DEBIAN = '/usr/lib/postgresql';
const bin = existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).at(-1), 'bin') : DEBIAN;
const NOBODY = 65_534;

export const missing = existsSync(join(bin, 'initdb')) ? undefined : "needs Debian's postgresql package";

/** A new PostgreSQL on loopback, in a folder that `stop` removes. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), 'millpond-pg-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  const command = (program, ...args) => [
    join(bin, program),
    ['-D', folder, ...args],
    { ...user, cwd: folder, stdio: 'ignore' },
  ];
  const run = (...words) => execFileSync(...command(...words));
  const port = await freePort();
  const settings = `-h 127.0.0.1 -p ${port} -k '' -N 500 -c fsync=off`;
  run('initdb', '-U', 'postgres', '-A', 'trust', '--no-sync');
  run('pg_ctl', '-o', settings, '-w', 'start');
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    /** Arguments for `execFileSync`. */
    restartCommand: command('pg_ctl', '-m', 'fast', '-w', 'restart'),
    stop() {
      run('pg_ctl', '-m', 'immediate', 'stop');
      rmSync(folder, { recursive: true });
    },
  };
}
