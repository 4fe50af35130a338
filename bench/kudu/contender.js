// millpond's side. suite.js describes the work; Peer.java is its twin.
import { connectKudu } from 'millpond/kudu';
import { contend, load } from '../harness.js';
import { rowsOf, upsertAll } from './work.js';

const random = (below) => Math.floor(Math.random() * below);

/** Gives the function that does one piece of work, and the number of rows in a piece. */
async function prepare(work) {
  const kudu = await connectKudu({
    masters: process.argv[2],
    tls: work.tls && { rejectUnauthorized: false },
    callTimeoutMs: 120_000,
  });
  const names = Array.from({ length: work.tables }, (_, index) => `${work.table}${index}`);
  const table = () => names[random(names.length)];
  const options = () => (work.signal ? { signal: new AbortController().signal } : undefined);
  const rowOf = rowsOf(work);
  const expect = (count) => {
    if (count !== work.rows) throw new Error(`read ${count} rows of ${work.rows}`);
  };
  const steps = {
    upsert: () => kudu.upsert(table(), rowOf(random(work.keys)), options()),
    async get() {
      if ((await kudu.get(table(), random(work.keys), options())) === undefined) throw new Error('a row is missing');
    },
    async search() {
      if ((await kudu.search(table(), { id: random(work.keys) })).length !== 1) throw new Error('a row is missing');
    },
    searchAll: async () => expect((await kudu.search(table(), {})).length),
    bulk: () => upsertAll(kudu, table(), work),
    async pages() {
      let count = 0;
      for await (const page of kudu.scan(table()).pages()) for (const row of page) if (row.c0.length > 0) count++;
      expect(count);
    },
    async rows() {
      let count = 0;
      for await (const row of kudu.scan(table())) if (row.c0.length > 0) count++;
      expect(count);
    },
  };
  await load({ ...work, ms: work.warmUpMs / 2 }, steps[work.op]);
  return { step: steps[work.op], rows: ['bulk', 'searchAll', 'pages', 'rows'].includes(work.op) ? work.rows : 1 };
}

let prepared;
await contend(async (work) => {
  prepared ??= await prepare(work);
  const { count } = await load(work, prepared.step);
  return { count: count * prepared.rows, peakBytes: process.resourceUsage().maxRSS * 1024 };
});
