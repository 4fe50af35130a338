// millpond against Kudu's own Java client, on one master and one tablet server, in alternating rounds.
//
// Tables have an int64 key, then text and double columns in turn, in four hash buckets (one, where there are many
// tables). Keys are random. Figures are rows per second. The Java client is warmed up first, has a thread and a session
// for each caller, reuses its row object, and reads every value. It keeps its defaults, so it reads without a snapshot
// and cannot resume a scan; millpond keeps its own, and does both. Look-ups are over a table of a million rows.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { connectKudu } from 'millpond/kudu';
import { compileJava, missingJava } from '../../test/kudu/java.js';
import { startCluster } from '../../test/kudu/servers.js';
import { runScript } from '../../test/support/script.js';
import { compare, node, printHeader, selected } from '../harness.js';
import { upsertAll } from './work.js';

const MILLION = 1_000_000;
const USUAL = {
  tables: 1,
  columns: 1,
  set: 1,
  text: 'some text',
  repeat: 1,
  keys: 100_000,
  rows: 0,
  batch: 5000,
  callers: 1,
  tls: false,
};
const LOADED = { table: 'million', rows: MILLION, keys: MILLION, filled: true };

const GOALS = [
  ['Upsert, 100 callers', 5, { op: 'upsert', callers: 100 }],
  ['Upsert, 1,000 callers', 25, { op: 'upsert', callers: 1000 }],
  [
    'Upsert, 1,000 callers, against batches of 1,000 made by hand',
    1,
    { op: 'upsert', callers: 1000, peerOp: 'byHand' },
  ],
  ['Upsert, 1 caller', 1.1, { op: 'upsert' }],
  ['Look-up, 1 caller', 1.1, { op: 'get', ...LOADED }],
  ['Look-up, 100 callers', 2, { op: 'get', callers: 100, ...LOADED }],
  [
    'Upsert, 100 callers, against ten clients that open the table each time',
    15,
    { op: 'upsert', callers: 100, peerOp: 'upsertOpening' },
  ],
  [
    'Look-up, 100 callers, against ten clients that open the table each time',
    15,
    { op: 'get', callers: 100, peerOp: 'getOpening', ...LOADED },
  ],
  ['Scan of a million rows by pages', 1.5, { op: 'pages', ...LOADED }],
  ['Scan of a million rows, row by row', 0.7, { op: 'rows', ...LOADED }],
  ['Upsert of a million rows in arrays', 1, { op: 'bulk', rows: MILLION }],
];

/** Shapes that the goals do not cover, each at a usual size and at ten times that. */
const ELSEWHERE = [1, 10].flatMap((times) => {
  const wide = { columns: 29 * times, set: 29 * times, rows: 50_000 / times, keys: 2000, batch: 1000 / times };
  const foreign = { text: 'größer ☃ 日本語', repeat: times, rows: 100_000 };
  const big = { text: 'x', repeat: 6000 * times, rows: 4000 / times, keys: 400, batch: 500 / times };
  const many = { table: 'many', tables: 30 * times, keys: 20, rows: 20, filled: true, callers: 100 };
  return Object.entries(
    Object.fromEntries([
      [`Upsert, ${wide.set} columns`, { op: 'bulk', ...wide }],
      [`Scan, ${wide.set} columns`, { op: 'pages', filled: true, ...wide }],
      [`Upsert, 2 of ${wide.set} columns, 100 callers`, { op: 'upsert', ...wide, set: 2, callers: 100 }],
      [`Upsert, non-ASCII text of ${12 * times} characters`, { op: 'bulk', ...foreign }],
      [`Scan, non-ASCII text of ${12 * times} characters`, { op: 'pages', filled: true, ...foreign }],
      [`Upsert, values of ${6 * times} kB`, { op: 'bulk', ...big }],
      [`Scan, values of ${6 * times} kB`, { op: 'pages', filled: true, ...big }],
      [`Look-up over TLS, ${10 * times} callers`, { op: 'get', ...LOADED, tls: true, callers: 10 * times }],
      [`Upsert, a signal each, ${100 * times} callers`, { op: 'upsert', signal: true, callers: 100 * times }],
      [`Search by key, ${10 * times} callers`, { op: 'search', peerOp: 'get', ...LOADED, callers: 10 * times }],
      [`Upsert over ${many.tables} tables, 100 callers`, { op: 'upsert', ...many }],
    ]),
  ).map(([title, work]) => [`Elsewhere: ${title}`, 1, work]);
});

async function createTables(kudu, work, existing) {
  const types = Array.from({ length: work.columns }, (_, index) => [`c${index}`, index % 2 ? 'double' : 'string']);
  const columns = { id: 'int64', ...Object.fromEntries(types) };
  const hash = work.tables === 1 ? [{ columns: ['id'], buckets: 4 }] : [];
  const names = Array.from({ length: work.tables }, (_, index) => `${work.table}${index}`);
  const wanted = names.filter((name) => !existing.includes(name));
  const maker = async () => {
    for (let name; (name = wanted.pop()); ) {
      await kudu.createTable(name, { columns, hash });
      if (work.filled) await upsertAll(kudu, name, work);
    }
  };
  await Promise.all(Array.from({ length: 20 }, maker));
}

async function streamTenMillion(kudu, masters) {
  const work = { ...USUAL, table: 'huge', rows: 10 * MILLION, filled: true };
  await createTables(kudu, work, []);
  const printed = await runScript(
    `const kudu = await (await import('millpond/kudu')).connectKudu({ masters: '${masters}' });
    let count = 0;
    for await (const row of kudu.scan('huge0')) count++;
    console.log(count.toLocaleString('en'), 'rows streamed; peak memory', process.resourceUsage().maxRSS >> 10, 'MB');`,
    { timeout: 120_000 },
  );
  console.log(`\n${printed} (goal: under 200 MB)`);
}

export default async function suite() {
  if (missingJava) return console.log(`Skipped: ${missingJava}`);
  const cluster = await startCluster();
  try {
    const kudu = await connectKudu({ masters: cluster.addresses, callTimeoutMs: 120_000 });
    mkdirSync(join(cluster.root, 'classes'));
    const java = await compileJava(new URL('Peer.java', import.meta.url), 'Peer', join(cluster.root, 'classes'));
    const contenders = {
      millpond: node(new URL('contender.js', import.meta.url), cluster.addresses),
      'Java client': [...java, cluster.addresses],
    };
    printHeader();
    for (const [index, [title, goal, own]] of [...GOALS, ...ELSEWHERE].entries()) {
      if (!selected(title)) continue;
      const isGoal = index < GOALS.length;
      const work = { ...USUAL, table: 'scratch', peerWarmUpMs: isGoal ? 5000 : 2000, ...own };
      await createTables(kudu, work, await kudu.listTables());
      await compare({ title, goal, contenders, work, warmUpRounds: 1, ...(!isGoal && { roundMs: 150 }) });
      for (const name of await kudu.listTables()) if (!name.startsWith(LOADED.table)) await kudu.dropTable(name);
    }
    if (selected('Streaming ten million rows')) await streamTenMillion(kudu, cluster.addresses);
    await kudu.close();
  } finally {
    await cluster.stop();
  }
}
