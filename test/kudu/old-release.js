// node old-release.js CHECK: runs one check on the release in KUDU_HOME, and prints what it found.
// An old server may reach for outside addresses, so this runs only in a network namespace that has nothing but loopback.
import assert from 'node:assert';
import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { connectKudu } from 'millpond/kudu';
import { until } from '../support/loopback.js';
import { startTimeServer } from './ntp.js';
import { startCluster } from './servers.js';

assert.deepStrictEqual(networkInterfaces(), {}, 'this is no new network namespace');
execFileSync('ip', ['link', 'set', 'lo', 'up'], { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } });

/** The test builds of these releases have only TLS 1.0. */
const NO_TLS = ['--rpc_encryption=disabled', '--rpc_authentication=disabled'];
const messageOf = (promise) => promise.then(() => 'it did not fail').catch(({ code, message }) => `${code} ${message}`);
const hash = (buckets) => [{ columns: ['id'], buckets }];
const KEYED = { columns: { day: 'int32', id: 'int32' }, primaryKey: ['day', 'id'], hash: hash(2) };

const CHECKS = {
  async refusal() {
    const cluster = await startCluster({ flags: [...NO_TLS, '--time_source=system', '--use_hybrid_clock=false'] });
    const lazy = await connectKudu({ masters: cluster.addresses, lazy: true });
    return [
      cluster,
      await Promise.all([connectKudu({ masters: cluster.addresses }), lazy.get('any', 1)].map(messageOf)),
    ];
  },

  /** What is known to go wrong on the release before. */
  async oldest() {
    const cluster = await startCluster({ tabletServers: 3, flags: [...NO_TLS, ...(await startTimeServer()).flags] });
    const kudu = await connectKudu({ masters: cluster.addresses });
    const columns = { ...KEYED.columns, text: { type: 'string', nullable: false } };
    await kudu.createTable('old', { ...KEYED, columns, hash: [], replicas: 3 });
    const rows = [
      { day: 1, id: 1, text: 'a' },
      { day: 1, id: 2 },
      { day: 1, id: 3, text: 'c' },
    ];
    const { failures } = await kudu.insert('old', rows).catch((error) => error);
    await (await until(() => cluster.leaderOf('old'))).kill();
    await kudu.insert('old', { day: 2, id: 4, text: 'd' });
    const found = await kudu.search('old', {}, { columns: ['id', 'day'], after: rows[0] });
    return [cluster, { failed: failures.map(({ index }) => index), found }];
  },

  async perRangeHashing() {
    const cluster = await startCluster();
    const kudu = await connectKudu({ masters: cluster.addresses });
    const bounds = [{ upper: 10 }, { lower: 10, hash: hash(5) }];
    await kudu.createTable('hashed', { ...KEYED, range: { columns: ['day'], bounds } });
    const ids = Array.from({ length: 100 }, (_, id) => id);
    await kudu.insert(
      'hashed',
      [5, 15].flatMap((day) => ids.map((id) => ({ day, id }))),
    );
    const listed = ids.filter((id) => id % 4 === 0);
    const where = { id: { in: listed } };
    const found = {
      search: (await kudu.search('hashed', where, { columns: ['day'] })).length,
      count: await kudu.count('hashed', where),
      page: (await kudu.search('hashed', where, { after: { day: 5, id: 90 }, limit: 5 })).map(({ id }) => id),
      getMany: (
        await kudu.getMany(
          'hashed',
          listed.map((id) => ({ day: 15, id })),
        )
      ).filter(Boolean).length,
      newColumn: await messageOf(kudu.alterTable('hashed', { addColumns: { text: 'string' } })),
      noRanges: await messageOf(kudu.createTable('empty', { ...KEYED, range: { columns: ['day'], bounds: [] } })),
    };
    return [cluster, found];
  },
};

const [cluster, found] = await CHECKS[process.argv[2]]();
console.log(JSON.stringify(found));
await cluster.stop();
process.exit(0);
