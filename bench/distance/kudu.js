import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { connectKudu } from 'millpond/kudu';
import { compileJava, missingJava } from '../../test/kudu/java.js';
import { startCluster } from '../../test/kudu/servers.js';
import { atDistance } from '../../test/support/distance.js';
import { freePort } from '../../test/support/loopback.js';
import { compare, node, printHeader, selected } from '../harness.js';
import { bound, COUNTING_MS, DISTANCES_MS, loneWriteMs } from './bounds.js';

const COLUMNS = { id: 'int64', c0: 'string' };
const USUAL = {
  table: 'far',
  tables: 1,
  set: 1,
  text: 'some text',
  repeat: 1,
  keys: 100_000,
  rows: 0,
  callers: 1,
  tls: false,
};

/** In bulk, Java flushes in the background with a buffer of `batch` rows, and millpond has two arrays of that size under way. */
const casesAt = (ms) => ({
  'upsert, 1 caller': { op: 'upsert' },
  'upsert, 100 callers': { op: 'upsert', callers: 100 },
  'upsert, 1,000 callers, against batches of 1,000 made by hand': { op: 'upsert', callers: 1000, peerOp: 'byHand' },
  'upsert in bulk': { goal: ms === 20 ? 2 : 1, op: 'bulk', rows: 400_000, batch: 20_000 },
  'upsert in bulk, values of 1 kB': {
    goal: ms === 20 ? 2 : 1,
    op: 'bulk',
    rows: 50_000,
    batch: 5000,
    text: 'x',
    repeat: 1000,
  },
});

export default async function kudu() {
  if (missingJava) return console.log(`Kudu skipped: ${missingJava}`);
  // Java has no address map, so the tablet server advertises the proxy's port.
  const advertised = await freePort();
  const serverFlags = ['--flush_threshold_secs=3000', `--rpc_advertised_addresses=127.0.0.1:${advertised}`];
  const cluster = await startCluster({ serverFlags });
  const masters = cluster.addresses;
  const withTable = async (ms, buckets, work) => {
    const far = atDistance(ms);
    await far.proxy(cluster.tabletServers[0].port, advertised);
    const client = await connectKudu({ masters, callTimeoutMs: 60_000 });
    try {
      await client.createTable('far0', { columns: COLUMNS, hash: buckets > 1 ? [{ columns: ['id'], buckets }] : [] });
      return await work(client, far);
    } finally {
      await client.dropTable('far0', { ifExists: true });
      await Promise.all([client.close(), far.close()]);
    }
  };
  try {
    const classes = join(cluster.root, 'classes');
    mkdirSync(classes);
    const contenders = {
      millpond: node(new URL('../kudu/contender.js', import.meta.url), masters),
      'Java client': [...(await compileJava(new URL('../kudu/Peer.java', import.meta.url), 'Peer', classes)), masters],
    };
    printHeader();
    for (const ms of DISTANCES_MS) {
      for (const [what, { goal = 1, ...own }] of Object.entries(casesAt(ms))) {
        const title = `Kudu at ${ms} ms: ${what}`;
        const work = { ...USUAL, warmUpMs: 2000, ...own };
        if (selected(title)) await withTable(ms, 4, () => compare({ title, goal, contenders, work, warmUpRounds: 1 }));
      }
    }
    console.log();
    printHeader(['Bound', 'Measured', 'Goal']);
    await bound('Kudu, 20 MB to one tablet', 5, 'round trips', () =>
      withTable(COUNTING_MS, 1, async (client, far) => {
        const rows = Array.from({ length: 20_000 }, (_, id) => ({ id, c0: 'x'.repeat(1000) }));
        await client.upsert('far0', rows[0]);
        return far.roundTrips(() => client.upsert('far0', rows));
      }),
    );
    const connect = `(await import('millpond/kudu')).connectKudu({ masters: '${masters}' })`;
    for (const ms of DISTANCES_MS) {
      await bound(`Kudu at ${ms} ms: a lone write beside a million rows`, 1000, 'ms', () =>
        withTable(ms, 4, () => loneWriteMs(connect, 'upsert', 'far0')),
      );
    }
  } finally {
    await cluster.stop();
  }
}
