import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { freePort } from './loopback.js';

const SERVER = '/usr/bin/redis-server';

export const missing = existsSync(SERVER) ? undefined : "needs Debian's redis-server package";

/** A new Redis on loopback, which writes no file. */
export async function startRedis() {
  const port = await freePort();
  const child = spawn(SERVER, ['--bind', '127.0.0.1', '--port', String(port), '--save', ''], { cwd: tmpdir() });
  const exited = once(child, 'exit');
  await new Promise((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => line.includes('Ready to accept') && resolve());
    exited.then(() => reject(new Error('Redis ended before it listened')), reject);
  });
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
