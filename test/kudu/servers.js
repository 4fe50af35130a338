// Starts real Kudu servers on loopback, from the installation that KUDU_HOME names.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort, until } from '../support/loopback.js';
import { startProxy } from '../support/proxy.js';

const HOME = process.env.KUDU_HOME ?? '';

/** Why Kudu cannot run here, if so. */
export const missing =
  HOME !== '' && existsSync(join(HOME, 'bin/kudu-master'))
    ? undefined
    : 'KUDU_HOME does not name a Kudu installation (.ci/kudu.sh fetches one)';

const env = () => ({ ...process.env, LD_LIBRARY_PATH: join(HOME, 'lib'), SASL_PATH: join(HOME, 'lib/sasl2') });

const COMMON_FLAGS = [
  // Without these two, a starting server asks cloud metadata addresses where it runs.
  '--wall_clock_jump_detection=disabled',
  '--time_source=system_unsync',
  // Releases before 1.17 lack the first.
  '--undefok=wall_clock_jump_detection',
  '--unlock_unsafe_flags',
  '--unlock_experimental_flags',
  '--webserver_enabled=false',
  '--never_fsync',
  '--enable_minidumps=false',
  '--metrics_log_interval_ms=0',
  '--block_cache_capacity_mb=256',
  '--fs_wal_dir_reserved_bytes=0',
  '--fs_data_dirs_reserved_bytes=0',
  '--log_preallocate_segments=false',
  '--log_container_preallocate_bytes=0',
  '--raft_heartbeat_interval_ms=200',
];

/** A server checks even a value that a later flag replaces. */
const lastOfEach = (flags) => [...new Map(flags.map((flag) => [flag.split('=')[0], flag])).values()];

const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1');
    socket.on('error', () => resolve(false)).on('connect', () => resolve(Boolean(socket.destroy())));
  });
}

function defineServer(program, port, folder, flags) {
  let child;
  const server = {
    port,
    address: `127.0.0.1:${port}`,
    get pid() {
      return child.pid;
    },
    async restart() {
      await server.kill();
      mkdirSync(join(folder, 'logs'), { recursive: true });
      const own = [`--rpc_bind_addresses=${server.address}`, `--fs_wal_dir=${folder}/data`, `--log_dir=${folder}/logs`];
      const started = spawn(join(HOME, 'bin', program), lastOfEach([...COMMON_FLAGS, ...own, ...flags]), {
        env: env(),
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      let complaint = '';
      started.stderr.on('data', (chunk) => (complaint = `${complaint}${chunk}`.slice(-2000)));
      running.add((child = started.once('exit', () => running.delete(started))));
      await until(() => {
        if (!running.has(started)) throw new Error(`${program} ended: ${complaint}`);
        return isListening(port);
      }, 60_000);
    },
    async kill() {
      if (running.has(child) && child.kill('SIGKILL')) await once(child, 'exit');
    },
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
  };
  return server;
}

/** Runs Kudu's command line and gives what it printed. */
export async function cli(...args) {
  const options = { env: env(), timeout: 60_000, maxBuffer: 1 << 28 };
  return (await promisify(execFile)(join(HOME, 'bin/kudu'), args, options)).stdout;
}

/**
 * `flags` go to every server, and `flagsOfEach[i]` to one tablet server.
 * With `isReady`, that replaces the wait for the tablet servers to be listed.
 */
export async function startCluster({
  masters = 1,
  tabletServers = 1,
  flags = [],
  masterFlags = [],
  serverFlags = [],
  flagsOfEach = [],
  isReady,
} = {}) {
  const root = mkdtempSync(join(tmpdir(), 'millpond-kudu-'));
  const ports = new Set();
  while (ports.size < masters + tabletServers) ports.add(await freePort());
  const masterPorts = [...ports].slice(0, masters);
  const addresses = masterPorts.map((port) => `127.0.0.1:${port}`).join();
  const define = (program, own) => (port, index) =>
    defineServer(program, port, join(root, String(port)), [...flags, ...own(index)]);
  const peers = masters > 1 ? [`--master_addresses=${addresses}`] : [];
  const cluster = {
    root,
    /** The masters, as `connectKudu` and the command line take them. */
    addresses,
    masters: masterPorts.map(define('kudu-master', () => [...peers, '--default_num_replicas=1', ...masterFlags])),
    tabletServers: [...ports]
      .slice(masters)
      .map(
        define('kudu-tserver', (index) => [
          `--tserver_master_addrs=${addresses}`,
          ...serverFlags,
          ...(flagsOfEach[index] ?? []),
        ]),
      ),
    async ready() {
      const list = () => cli('tserver', 'list', addresses, '--columns=rpc-addresses', '--format=csv').catch(() => '');
      await until(async () => (await list()).split('127.0.0.1').length > tabletServers, 60_000);
    },
    async leadingMaster() {
      const listed = await cli('master', 'list', addresses, '--columns=rpc-addresses,role', '--format=csv');
      return cluster.masters.find(({ address }) => listed.includes(`${address},LEADER`));
    },
    /** The server that leads a table's first tablet. */
    async leaderOf(table) {
      const listed = await cli('table', 'list', addresses, `--tables=${table}`, '--list_tablets');
      const address = /\bL \w+ (\S+)/.exec(listed)?.[1];
      return cluster.tabletServers.find((server) => server.address === address);
    },
    async stop() {
      await Promise.all([...cluster.masters, ...cluster.tabletServers].map((server) => server.kill()));
      rmSync(root, { recursive: true, force: true });
    },
  };
  try {
    await Promise.all(cluster.masters.map((server) => server.restart()));
    await Promise.all(cluster.tabletServers.map((server) => server.restart()));
    await (isReady ?? cluster.ready)(cluster);
    return cluster;
  } catch (error) {
    await cluster.stop();
    throw error;
  }
}

/** A proxy in front of each server, and the options that make a client go through them. */
export async function behindProxies({ masters, tabletServers }) {
  const proxies = await Promise.all([...masters, ...tabletServers].map(({ port }) => startProxy(port)));
  const [masterProxies, serverProxies] = [proxies.slice(0, masters.length), proxies.slice(masters.length)];
  return {
    proxies,
    masterProxies,
    serverProxies,
    options: {
      masters: masterProxies.map(({ address }) => address),
      addressMap: Object.fromEntries(
        tabletServers.map(({ address }, index) => [address, serverProxies[index].address]),
      ),
    },
    close: () => Promise.all(proxies.map((proxy) => proxy.close())),
  };
}
