// Runs inside the server's network namespace: starts it, joins it to its cluster, and relays connections
// from listening sockets that were made outside. It kills the server when its parent lets go or dies.
import { execFileSync, spawn } from 'node:child_process';
import { on } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { until } from '../support/loopback.js';

// A message carries one listener: the first the NoSQL port's, the second the SQL port's.
const messages = on(process, 'message');
const [{ program, port, partitions, clusterName, username, password }, listener] = (await messages.next()).value;
const [{ port: sqlPort }, sqlListener] = (await messages.next()).value;

if (Object.keys(networkInterfaces()).length > 0) throw new Error('this is not a new network namespace');
execFileSync('ip', ['link', 'set', 'lo', 'up'], { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } });

const server = spawn('setpriv', ['--pdeathsig=KILL', program, '--conf', 'conf'], { stdio: 'ignore' });
server.on('exit', () => process.exit());
process.on('disconnect', () => server.kill('SIGKILL'));

function relay(outer, to) {
  const inner = connect({ host: '127.0.0.1', port: to, noDelay: true });
  outer.setNoDelay(true).pipe(inner).pipe(outer);
  inner.on('error', () => outer.resetAndDestroy());
  outer.on('error', () => inner.destroy());
}
listener.on('connection', (outer) => relay(outer, port));
sqlListener.on('connection', (outer) => relay(outer, sqlPort));

/** One call to the server's own management port; undefined if it fails. */
function manage(path, form) {
  // It reads header names only in this letter case.
  const headers = form && { 'Content-Type': 'application/x-www-form-urlencoded' };
  const target = { host: '127.0.0.1', port: 10040, path, headers, auth: `${username}:${password}`, agent: false };
  return new Promise((resolve) => {
    request({ ...target, method: form ? 'POST' : 'GET' }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      resolve(response.statusCode === 200 ? { text } : undefined);
    })
      .on('error', () => resolve())
      .end(form);
  });
}

await until(() => manage('/node/join', `clusterName=${clusterName}&minNodeNum=1`), 90_000);
await until(async () => {
  const states = JSON.parse((await manage('/node/partition'))?.text ?? '[]');
  return states.filter(({ owner, status }) => owner && status === 'ON').length === partitions;
}, 90_000);
process.send({ pid: server.pid });
