// Starts the GridDB installation that GRIDDB_HOME names, as one node with a configuration of its own.
// The server binds every address, so it always runs in a new network namespace that has only loopback.
// Tests reach it through a relay on this side's loopback; `inside` runs a command beside it, with no relay.
import { spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort, until } from '../support/loopback.js';

const HOME = process.env.GRIDDB_HOME;
const UNSHARE = ['--map-root-user', '--net'];
const FOLDERS = ['conf', 'data', 'log', 'txnlog', 'swap'];
export const LOGIN = { clusterName: 'myCluster', username: 'admin', password: 'test-password' };

/** Why there is no real server to test against, if so. */
export const missing = HOME ? undefined : 'GRIDDB_HOME does not name a GridDB installation';

function configure(folder, port, sqlPort, { partitions = 16, connectionLimit = 5000, logWriteMode = 0 }) {
  const ports = { cluster: 10010, sync: 10020, system: 10040, transaction: port, sql: sqlPort };
  const perService = (make) => Object.fromEntries(Object.entries(ports).map(([name, at]) => [name, make(at)]));
  const node = perService((servicePort) => ({ servicePort, serviceAddress: '127.0.0.1' }));
  node.transaction.connectionLimit = connectionLimit;
  node.dataStore = { logWriteMode, concurrency: 2, storeMemoryLimit: '1024MB' };
  node.sql.concurrency = 1;
  const cluster = {
    dataStore: { partitionNum: partitions, storeBlockSize: '64KB' },
    cluster: {
      clusterName: LOGIN.clusterName,
      replicationNum: 1,
      heartbeatInterval: '1s',
      // A fixed list, in place of multicast.
      notificationMember: [perService((at) => ({ address: '127.0.0.1', port: at }))],
    },
  };
  for (const name of FOLDERS) mkdirSync(join(folder, name));
  const hash = createHash('sha256').update(LOGIN.password).digest('hex');
  writeFileSync(join(folder, 'conf/password'), `${LOGIN.username},${hash}\nsystem,${hash}\n`);
  writeFileSync(join(folder, 'conf/gs_node.json'), JSON.stringify(node));
  writeFileSync(join(folder, 'conf/gs_cluster.json'), JSON.stringify(cluster));
}

/**
 * `logWriteMode` 0 syncs each row, so the files are then kept in memory. GridDB ships with 1, which syncs once a second.
 * With `relayPort` the relay listens there, which leaves the advertised port free for a proxy.
 */
export async function startGridDB(settings = {}) {
  const program = resolve(HOME, 'bin/gsserver');
  if (!existsSync(program)) throw new Error(`GRIDDB_HOME is set, but ${program} does not exist`);
  if (spawnSync('unshare', [...UNSHARE, 'true']).status !== 0) {
    throw new Error('GridDB binds every address, so it runs only where `unshare` can make a network namespace');
  }
  const folder = mkdtempSync(join(settings.logWriteMode ? tmpdir() : '/dev/shm', 'millpond-griddb-'));
  // The same port on both sides, so that the address that the server advertises is the relay's.
  const port = await freePort();
  const sqlPort = await until(async () => {
    const other = await freePort();
    return other !== port && other;
  });
  configure(folder, port, sqlPort, settings);
  let keeper;
  let exited;
  let pid;
  const server = {
    port,
    sqlPort,
    address: `127.0.0.1:${port}`,
    options: { nodes: [`127.0.0.1:${port}`], sqlPort, ...LOGIN },
    inside: (command) => ['nsenter', `--target=${keeper.pid}`, '--user', '--net', '--preserve-credentials', ...command],
    async restart() {
      const script = fileURLToPath(new URL('keeper.js', import.meta.url));
      const stdio = ['ignore', 'ignore', 'inherit', 'ipc'];
      keeper = spawn('unshare', [...UNSHARE, process.execPath, script], { stdio, cwd: folder });
      exited = once(keeper, 'exit');
      for (const [at, outside] of [
        [port, settings.relayPort ?? port],
        [sqlPort, sqlPort],
      ]) {
        const listener = createServer({ pauseOnConnect: true }, (socket) => socket.destroy());
        await once(listener.listen(outside, '127.0.0.1'), 'listening');
        keeper.send({ program, port: at, partitions: settings.partitions ?? 16, ...LOGIN }, listener, () =>
          listener.close(),
        );
      }
      const [outcome] = await Promise.race([once(keeper, 'message'), exited]);
      pid = outcome?.pid;
      if (pid === undefined) throw new Error(`GridDB did not start; see ${folder}/log`);
    },
    /** With SIGKILL. */
    async kill() {
      if (keeper.connected) keeper.disconnect();
      await exited;
    },
    /** Its threads stop one by one, and the last may still answer. */
    async freeze() {
      process.kill(pid, 'SIGSTOP');
      const isStopped = (thread) => readFileSync(`/proc/${pid}/task/${thread}/stat`, 'utf8').includes(') T ');
      await until(() => readdirSync(`/proc/${pid}/task`).every(isStopped));
    },
    thaw: () => process.kill(pid, 'SIGCONT'),
    /** While it is killed: makes the cluster anew, perhaps with other settings. */
    wipe(changes) {
      settings = { ...settings, ...changes };
      for (const name of FOLDERS) rmSync(join(folder, name), { recursive: true });
      configure(folder, port, sqlPort, settings);
    },
    async stop() {
      await server.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.restart();
  return server;
}
