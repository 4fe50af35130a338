// millpond's side of reads.js. Peer.java is its twin.
import { connectGridDB, sql } from 'millpond/griddb';
import { contend, load } from '../harness.js';

const LATEST = 'select * order by time desc limit 1';

async function countOf(stream) {
  let count = 0;
  for await (const rows of stream.pages()) count += rows.length;
  return count;
}

async function prepare({ options, call, callers, rows, stored, warmUpMs }) {
  const grid = await connectGridDB(options);
  const randomId = () => Math.floor(Math.random() * stored);
  const sensors = Array.from({ length: call.startsWith('latest') ? rows : 0 }, (_, at) => `sensor${at}`);
  const latestOf = (name) => grid.query(name, LATEST).toArray();
  const run = {
    latest: async () => (await Promise.all(sensors.map(latestOf))).flat().length,
    latestAtOnce: async () => (await grid.queryMany(sensors, LATEST)).flat().length,
    get: async () => Number((await grid.get('readings', randomId())) !== undefined),
    async getMany() {
      const first = randomId();
      const keys = Array.from({ length: rows }, (_, at) => (first + at * 97) % stored);
      return (await grid.getMany('readings', keys)).filter(Boolean).length;
    },
    stream: () => countOf(grid.query('readings', 'select * where id >= 0')),
    sqlOne: async () => (await grid.sql(sql`SELECT * FROM readings WHERE id = ${randomId()}`).toArray()).length,
    sqlAll: () => countOf(grid.sql('SELECT * FROM readings')),
  }[call];
  const checked = async () => {
    if ((await run()) !== rows) throw new Error(`a wrong answer to ${call}`);
  };
  await load({ callers, ms: warmUpMs }, checked);
  return checked;
}

let call;
await contend(async (work) => {
  call ??= await prepare(work);
  const began = performance.now();
  return { ...(await load(work, call)), seconds: (performance.now() - began) / 1000 };
});
