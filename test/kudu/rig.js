import { connectKudu } from 'millpond/kudu';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { behindProxies, cli, startCluster } from './servers.js';

export const SIMPLE = { columns: { id: 'int32', text: 'string' } };
export const hashed = (buckets) => ({ ...SIMPLE, hash: [{ columns: ['id'], buckets }] });
export const times = (length, make) => Array.from({ length }, (_, index) => make(index));
export const byId = (rows) => rows.toSorted((a, b) => a.id - b.id);
/** Rows of a kilobyte, so that a few thousand take several replies. */
export const longRows = (count) => times(count, (id) => ({ id, text: String(id).padEnd(1000, '.') }));

/** What a promise rejects with. */
export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('it did not fail')),
    (error) => error,
  );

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
function methodsIn(chunks) {
  const text = Buffer.concat(chunks).toString('latin1');
  const found = text.matchAll(/kudu\.\w+\.\w+Service.(.)/gs);
  return Array.from(found, ({ 0: head, 1: length, index }) => text.substr(index + head.length, length.charCodeAt(0)));
}

/** A cluster for the suite that calls this. `kudu` is a client that goes straight to it. */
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
    /** A client behind proxies. `sent()` gives the methods, but for pings, that it has called since the last look. */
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
      const sent = () => streams.flatMap((chunks) => methodsIn(chunks.splice(0))).filter((name) => name !== 'Ping');
      return { ...proxied, proxy: proxied.serverProxies[0], sent, kudu: await connect({ ...proxied.options, ...own }) };
    },
  };
  beforeAll(async () => {
    rig.cluster = await startCluster(options);
    rig.kudu = await connectKudu({ masters: rig.cluster.addresses });
  });
  afterAll(async () => {
    await rig.kudu?.close({ timeoutMs: 0 });
    await rig.cluster?.stop();
  });
  return rig;
}
