// Three masters and three tablet servers. Every insert has a key of its own, so one that ran twice reports a duplicate.
import assert from 'node:assert/strict';
import { connectKudu } from 'millpond/kudu';
import { IN_DOUBT, NOT_RUN, noted, queueCalls, TABLES, WRITTEN } from '../rows/soak.js';
import { Ledger } from '../soak/ledger.js';
import { behindProxies, startCluster } from './servers.js';

export { missing } from './servers.js';

/** Enough for a read of them all to take several replies, any of which may be lost. */
const FIXED_ROWS = 3000;
/** How far back reads look, so that most of what they ask for has an outcome. */
const BEHIND = 1001;
const PATIENT = { timeoutMs: 60_000 };

const rowOf = (n) => ({ id: BigInt(n), text: `row ${n}` });
const fixedRow = (id) => ({ id, text: String(id).padEnd(200, '.') });

export async function open({ callTimeoutMs }) {
  const cluster = await startCluster({ masters: 3, tabletServers: 3 });
  const { proxies, options, close } = await behindProxies(cluster);
  const client = await connectKudu({ ...options, callTimeoutMs, lazy: true });
  const hash = [{ columns: ['id'], buckets: 3 }];
  await client.createTable('rows', { columns: { id: 'int64', text: 'string' }, hash, replicas: 3 }, PATIENT);
  await client.createTable('fixed', { columns: { id: 'int32', text: 'string' }, replicas: 3 }, PATIENT);
  const fixed = Array.from({ length: FIXED_ROWS }, (_, id) => fixedRow(id));
  await client.insert('fixed', fixed, PATIENT);
  for (const [name, columns] of Object.entries(TABLES))
    await client.createTable(name, { columns, replicas: 3 }, PATIENT);
  const ledger = new Ledger();
  const queue = queueCalls(client, {
    write: client.upsert.bind(client),
    add: client.insert.bind(client),
    arrayBytes: 2.5e6,
  });
  const insert = (n) => noted(ledger, n, client.insert('rows', n % 3 === 0 ? [rowOf(n)] : rowOf(n)));

  /** What `read` gives must hold each of `keys` that was acknowledged before it began, and nothing that was refused. */
  async function check(keys, read) {
    const due = keys.filter((n) => ledger.get(n) === WRITTEN);
    const rows = await read();
    const found = rows.map(({ id }) => Number(id));
    assert.deepEqual(rows, [...new Set(found)].map(rowOf));
    for (const n of due) assert.ok(found.includes(n), `a read missed row ${n}`);
    for (const n of found) assert.ok(keys.includes(n) && ledger.get(n) !== NOT_RUN, `a read gave row ${n}`);
  }

  async function call(n) {
    const from = n - BEHIND;
    if (n % 5000 === 2500) return assert.deepEqual(await client.search('fixed', {}), fixed);
    if (n % 20_000 === 1500) return queue.flood();
    if (n % 4000 === 500) return queue.overwriteAll(n);
    if (n % 20 === 5) return queue.overwrite(n);
    if (n % 40 === 15) return queue.check(n);
    if (n % 200 === 100) {
      const keys = Array.from({ length: 20 }, (_, offset) => from + offset);
      return check(keys, () => client.search('rows', { id: { gte: from, lt: from + keys.length } }));
    }
    if (n % 10 === 0) return check([from], async () => [await client.get('rows', from)].filter(Boolean));
    return insert(n);
  }

  return {
    proxies,
    servers: [...cluster.masters, ...cluster.tabletServers],
    client,
    call: (n) =>
      call(n).catch((error) => {
        // A call rides out every fault until its deadline.
        const isLate = (error.failures?.map((one) => one.error) ?? [error]).every(
          ({ code }) => code === 'CALL_TIMEOUT',
        );
        throw isLate ? error : new assert.AssertionError({ message: error.stack });
      }),
    async verify() {
      await queue.verify();
      const seen = new Ledger();
      for await (const row of client.scan('rows', PATIENT)) {
        const n = Number(row.id);
        assert.ok(row.text === rowOf(n).text && !seen.get(n), `row ${n} is wrong or repeated`);
        assert.ok([WRITTEN, IN_DOUBT].includes(ledger.get(n)), `row ${n} was written, but reported as not run`);
        seen.set(n, 1);
      }
      for (let n = 0; n < ledger.length; n++) assert.ok(ledger.get(n) !== WRITTEN || seen.get(n), `row ${n} was lost`);
    },
    stop: () => Promise.all([close(), cluster.stop()]),
  };
}
