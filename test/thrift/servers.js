// Real Thrift servers for the Lab service (idl/lab.thrift), each in a process of its own on loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { freePort } from '../support/loopback.js';
import { cppServer, generate, here, PYTHON } from './toolchain.js';

export { missing } from './toolchain.js';

// Imported, they would be loaded a second time by vitest, with classes of their own.
const require = createRequire(import.meta.url);
export const Lab = require('./gen-nodejs/Lab.js');
export const types = require('./gen-nodejs/lab_types.js');

const COMMANDS = {
  node: (options) => [process.execPath, '--no-deprecation', here('servers/node.js'), JSON.stringify(options)],
  python: async (options) => [
    PYTHON,
    here('servers/python.py'),
    JSON.stringify({ ...options, generated: await generate('py') }),
  ],
  cpp: async ({ name, port, transport, protocol, kind = 'threaded', delayMicros, multiplexedName = '', tls }) => [
    await cppServer(),
    ...[name, port, transport, protocol, kind, delayMicros, multiplexedName].map(String),
    tls?.certFile ?? '',
    tls?.keyFile ?? '',
  ],
};

// A server ends when its input closes, but a frozen one cannot notice.
const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/**
 * Starts a server, and resolves once it listens. Options, all optional:
 * `runtime` ('node', 'python' or 'cpp'), `transport`, `protocol`, `port`, `name` (what whoami answers),
 * `delayMicros` (how long add takes), `multiplexedName`, `tls` ({ certFile, keyFile }; node and cpp),
 * `path` (a unix socket; node), `workers` (python), `kind` ('threaded' or 'nonblocking'; cpp),
 * `journal` (a file that gets a line for each bump and note, and outlives a kill; node).
 */
export async function startServer({ runtime = 'node', ...given } = {}) {
  const port = given.port ?? (await freePort());
  const address = given.path ? `unix:${given.path}` : `127.0.0.1:${port}`;
  const options = { name: address, transport: 'framed', protocol: 'binary', delayMicros: 0, ...given, port };
  const [command, ...args] = await COMMANDS[runtime](options);
  let child;
  const server = {
    port,
    address,
    /** Ends it at once, as a crash does. Safe to call twice. */
    async kill() {
      if (!running.has(child)) return;
      child.kill('SIGKILL');
      await once(child, 'exit');
      if (given.path) rmSync(given.path, { force: true });
    },
    /** Starts it again at the same address, killing it first if it runs. Its counters start from nothing. */
    async restart() {
      await server.kill();
      const started = (child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] }));
      running.add(started);
      await new Promise((resolve, reject) => {
        started.stdout.once('data', resolve);
        started.on('error', reject).on('exit', (code) => {
          running.delete(started);
          reject(new Error(`the ${runtime} server ended with ${code} before it listened`));
        });
      });
    },
    /** It still accepts connects, but answers nothing until thawed. */
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    /** While sick it answers every call at once with an exception, without running it (node). */
    toggleSickness: () => void child.kill('SIGUSR2'),
  };
  await server.restart();
  return server;
}
