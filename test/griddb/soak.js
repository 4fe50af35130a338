// The soak's GridDB side: puts with and without a key, overwrites, removes, transactions and three kinds of read.
import assert from 'node:assert/strict';
import { connectGridDB, tql } from 'millpond/griddb';
import { IN_DOUBT, NOT_RUN, noted, queueCalls, TABLES, WRITTEN } from '../rows/soak.js';
import { Ledger } from '../soak/ledger.js';
import { startProxy } from '../support/proxy.js';
import { startGridDB } from './server.js';

export { missing } from './server.js';

/** Call `n` is of the kind at `n` modulo this list's length. */
const KINDS = Object.entries({
  put: 40,
  keyless: 15,
  overwrite: 8,
  doomed: 3,
  remove: 3,
  get: 22,
  check: 4,
  search: 2,
  query: 2,
})
  .flatMap(([kind, share]) => Array(share).fill(kind))
  .concat('transaction');
/** How far back reads and removes reach. */
const LAG = 5 * KINDS.length;
const SHARDS = 7;
const PATIENT = { timeoutMs: 60_000 };

const kindOf = (n) => KINDS[n % KINDS.length];
const rowOf = (n) => ({ n, text: `row ${n} é` });
const shardOf = (n) => `shard${n % SHARDS}`;
const earlierPut = (n) => n - LAG - (n % KINDS.length) + (n % 37);
const removerOf = (n) => n + LAG + 3;

export async function open({ callTimeoutMs }) {
  const server = await startGridDB();
  const proxy = await startProxy(server.port);
  const pool = { concurrency: 16, validateTimeoutMs: 300, createTimeoutMs: 1000 };
  const client = await connectGridDB({ ...server.options, nodes: [proxy.address], callTimeoutMs, pool });
  const shards = Array.from({ length: SHARDS }, (_, n) => shardOf(n));
  const columns = { n: 'int32', text: 'string' };
  for (const name of [...shards, 'doomed', 'pairs']) await client.createContainer(name, { columns }, PATIENT);
  await client.createContainer('keyless', { columns, primaryKey: [] }, PATIENT);
  for (const [name, own] of Object.entries(TABLES)) await client.createContainer(name, { columns: own }, PATIENT);
  const ledger = new Ledger();
  const put = client.put.bind(client);
  const queue = queueCalls(client, { write: put, add: put, arrayBytes: 1e6 });

  const write = (n, outcome) => noted(ledger, n, outcome);
  const read = async (n, find) => {
    const key = earlierPut(n);
    const before = ledger.get(key);
    const rows = await find(shardOf(Math.abs(key)), key);
    if (before === NOT_RUN) assert.deepEqual(rows, []);
    else if (before === WRITTEN || rows.length > 0) assert.deepEqual(rows, [rowOf(key)]);
  };
  const calls = {
    put: (n) => write(n, client.put(shardOf(n), rowOf(n))),
    keyless: (n) => write(n, client.put('keyless', rowOf(n))),
    overwrite: (n) => (n % 2000 === 555 ? queue.overwriteAll(n) : queue.overwrite(n)),
    check: (n) => (n % 20_000 === 1591 ? queue.flood() : queue.check(n)),
    doomed: (n) => write(n, client.put('doomed', rowOf(n))),
    remove: (n) => write(n, client.remove('doomed', n - removerOf(0))),
    transaction: (n) =>
      write(
        n,
        client.transaction('pairs', (tx) => Promise.all([tx.put(rowOf(n)), tx.put(rowOf(-n))])),
      ),
    get: (n) => read(n, async (name, key) => [await client.get(name, key)].filter(Boolean)),
    search: (n) => read(n, (name, key) => client.search(name, { n: key })),
    query: (n) =>
      read(n, async (name, key) => {
        for await (const page of client.query(name, tql`select * where n = ${key}`).pages()) return page;
        return [];
      }),
  };

  async function verify() {
    const copies = new Ledger();
    for (const name of [...shards, 'keyless', 'doomed', 'pairs']) {
      for await (const row of client.query(name, 'select *', PATIENT)) {
        assert.deepEqual(row, rowOf(row.n));
        copies.set(Math.abs(row.n), copies.get(Math.abs(row.n)) + 1);
      }
    }
    await queue.verify();
    for (let n = 0; n < ledger.length; n++) {
      const [kind, outcome] = [kindOf(n), ledger.get(n)];
      if (outcome === 0 || kind === 'remove') continue;
      const removal = kind === 'doomed' ? ledger.get(removerOf(n)) : NOT_RUN;
      const mayBeThere = outcome !== NOT_RUN && removal !== WRITTEN;
      const mustBeThere = mayBeThere && outcome === WRITTEN && removal !== IN_DOUBT;
      const isRight =
        copies.get(n) === 0 ? !mustBeThere : mayBeThere && copies.get(n) === (kind === 'transaction' ? 2 : 1);
      if (!isRight)
        assert.fail(`call ${n} (${kind}, outcome ${outcome}, removal ${removal}) left ${copies.get(n)} rows`);
    }
  }

  return {
    client,
    proxies: [proxy],
    servers: [server],
    call: (n) => calls[kindOf(n)](n),
    verify,
    stop: () => Promise.all([proxy.close(), server.stop()]),
  };
}
