import { connectKudu } from 'millpond/kudu';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { behindProxies, cli, startCluster } from './servers.js';

export const SIMPLE = { columns: { id: 'int32', text: 'string' } };
export const hashed = (buckets) => ({ ...SIMPLE, hash: [{ columns: ['id'], buckets }] });
export const byId = (rows) => rows.toSorted((a, b) => a.id - b.id);
/** Rows of a kilobyte, so that a few thousand take several replies. */
export const longRows = (count) => times(count, (id) => ({ id, text: String(id).padEnd(1000, '.') }));

/** Reads a stream to its end, and waits for `onRow(count)` after each row. */
export async function collect(stream, onRow = async () => {}) {
  const rows = [];
  for await (const row of stream) await onRow(rows.push(row));
  return rows;
}

/** A client that is closed when the test ends. */
export async function connect(options) {
  const client = await connectKudu(options);
  onTestFinished(() => client.close({ timeoutMs: 0 }));
  return client;
}

/** The methods that these bytes call. Kudu leaves a connection on loopback in clear text. */
export function methodsIn(text) {
  const found = text.matchAll(/kudu\.\w+\.\w+Service.(.)/gs);
  return Array.from(found, ({ 0: head, 1: length, index }) => text.substr(index + head.length, length.charCodeAt(0)));
}

/** What a client sends by itself, whatever its callers do. */
const ROUTINE = ['Ping', 'IsAlterTableDone'];

/** A cluster for the suite that calls this. `kudu` is a client that goes straight to it. `options` may be a function. */
export function useCluster(options) {
  let tables = 0;
  const rig = {
    cluster: undefined,
    kudu: undefined,
    connect: (own) => connect({ masters: rig.cluster.addresses, ...own }),
    /** Runs `kudu table COMMAND MASTERS ...` */
    alter: (command, ...args) => cli('table', command, rig.cluster.addresses, ...args),
    /** Creates a table and gives its name. */
    async table(definition = SIMPLE, rows = []) {
      const name = `table${++tables}`;
      await rig.kudu.createTable(name, definition);
      await rig.kudu.insert(name, rows);
      return name;
    },
    /** Waits until a table has this many tablets running. A dropped one is served until the master's word arrives. */
    async untilTablets(name, count) {
      const list = () => cli('remote_replica', 'list', rig.cluster.tabletServers[0].address, `--table_name=${name}`);
      await until(async () => (await list()).split('RUNNING').length === count + 1);
    },
    /** Drops a table and makes it anew. */
    async remake(name, definition) {
      await rig.kudu.dropTable(name);
      await rig.untilTablets(name, 0);
      await rig.kudu.createTable(name, definition);
    },
    /** A client behind proxies. Since the last look, `heard()` gives its bytes, or `sent()` its methods but for routine ones. */
    async tapped(own) {
      const proxied = await behindProxies(rig.cluster);
      onTestFinished(proxied.close);
      const streams = [];
      for (const proxy of proxied.proxies) {
        proxy.onConnection = ({ client }) => {
          const chunks = [];
          streams.push(chunks);
          client.on('data', (chunk) => chunks.push(chunk));
        };
      }
      const heard = () => streams.map((chunks) => Buffer.concat(chunks.splice(0)).toString('latin1')).join('');
      const sent = () => methodsIn(heard()).filter((name) => !ROUTINE.includes(name));
      // With no validation, a fault meets the next call and not a ping.
      const kudu = await connect({ ...proxied.options, pool: { validateAfterIdleMs: Infinity }, ...own });
      /** Opens a table, and waits out the one further look that the client takes by itself. */
      const warm = async (table) => {
        await kudu.describeTable(table);
        let looks = 0;
        await until(() => (looks += sent().filter((method) => method === 'GetTableLocations').length) >= 2);
      };
      return { ...proxied, proxy: proxied.serverProxies[0], heard, sent, warm, kudu };
    },
  };
  beforeAll(async () => {
    rig.cluster = await startCluster(typeof options === 'function' ? await options() : options);
    rig.kudu = await connectKudu({ masters: rig.cluster.addresses });
  });
  afterAll(async () => {
    await rig.kudu?.close({ timeoutMs: 0 });
    await rig.cluster?.stop();
  });
  return rig;
}
