import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import koffi from 'koffi';

const CLONE_NEWNET = 0x40000000;

/** Why this process cannot have a network of its own, if so. */
export const missing =
  process.platform === 'linux' && process.getuid() === 0
    ? undefined
    : 'a network namespace needs root on Linux (`unshare --map-root-user npm test` gives that)';

let entered = false;

/** Moves this thread, and all that it starts from now on, to a network that has only loopback. A test file is a process. */
export function enterNamespace() {
  if (entered) return;
  const failed = koffi.load('libc.so.6').func('int unshare(int flags)')(CLONE_NEWNET) !== 0;
  if (failed || Object.keys(networkInterfaces()).length > 0) throw new Error('cannot make a network namespace');
  execFileSync('ip', ['link', 'set', 'lo', 'up'], { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } });
  entered = true;
}
