// millpond against Kudu's own Java client, on one master and one tablet server, in alternating rounds.
//
// Tables have an int64 key, then text and double columns in turn, in four hash buckets (one, where there are many
// tables). Keys are random. Figures are rows per second. Both sides are warmed up first, the Java client for twice as
// long. It has a thread and a session for each caller, reuses its row object, and reads every value. It keeps its
// defaults, so it reads without a snapshot and cannot resume a scan; millpond keeps its own, and does both. Look-ups are
// over a million rows. The server holds rows in memory, as it does recent ones, unless a title says "from disk".
//
// Over a slow link, the Java client reads a table's tablets side by side from scan tokens, with a thread for each (up to
// the 48 requests that we allow ourselves) and batches of 4 MB. Its rows then come in no order, and it holds as many
// batches as it has threads; millpond gives them tablet after tablet, and keeps a few megabytes ahead.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { connectKudu } from 'millpond/kudu';
import { compileJava, missingJava } from '../../test/kudu/java.js';
import { cli, startCluster } from '../../test/kudu/servers.js';
import { atDistance } from '../../test/support/distance.js';
import { freePort, until } from '../../test/support/loopback.js';
import { runScript } from '../../test/support/script.js';
import { compare, median, node, printHeader, selected } from '../harness.js';
import { upsertAll } from './work.js';

const MILLION = 1_000_000;
const USUAL = {
  tables: 1,
  buckets: 4,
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

const ROUND_TRIPS = 'Round trips for a search of 60 tablets';
const OPENING = 'against ten clients that open the table each time';

const GOALS = {
  'Upsert, 100 callers': { goal: 5, op: 'upsert', callers: 100 },
  'Upsert, 1,000 callers': { goal: 25, op: 'upsert', callers: 1000 },
  'Upsert, 1,000 callers, against batches of 1,000 made by hand': {
    goal: 1.5,
    op: 'upsert',
    callers: 1000,
    peerOp: 'byHand',
  },
  'Upsert, 1 caller': { goal: 1.1, op: 'upsert' },
  'Look-up, 1 caller': { goal: 1.1, op: 'get', ...LOADED },
  'Look-up, 100 callers': { goal: 2, op: 'get', callers: 100, ...LOADED },
  [`Upsert, 100 callers, ${OPENING}`]: { goal: 15, op: 'upsert', callers: 100, peerOp: 'upsertOpening' },
  [`Look-up, 100 callers, ${OPENING}`]: { goal: 15, op: 'get', callers: 100, peerOp: 'getOpening', ...LOADED },
  'Upsert of a million rows in arrays': { op: 'bulk', rows: MILLION },
  'Scan of a million rows by pages': { goal: 1.5, op: 'pages', ...LOADED },
  'Scan of a million rows, row by row': { goal: 0.7, op: 'rows', ...LOADED },
};

/** Shapes that the goals do not cover, at `times` a usual size. */
function elsewhere(times) {
  const wide = { columns: 29 * times, set: 29 * times, rows: 30_000 / times, keys: 2000, batch: 1000 / times };
  const foreign = { text: 'größer ☃ 日本語', repeat: times, rows: 100_000 };
  const big = { text: 'x', repeat: 6000 * times, rows: 4000 / times, batch: 500 / times };
  const many = { tables: 100 * times, keys: 20, rows: 20, filled: true, callers: 100, warmUpMs: 4000 };
  const crowd = 10 * times;
  return {
    [`Upsert, ${wide.set} columns`]: { op: 'bulk', ...wide },
    [`Scan, ${wide.set} columns`]: { op: 'pages', filled: true, ...wide },
    [`Upsert, 2 of ${wide.set} columns, 100 callers`]: { op: 'upsert', ...wide, set: 2, callers: 100 },
    [`Upsert, non-ASCII text of ${12 * times} characters`]: { op: 'bulk', ...foreign },
    [`Scan, non-ASCII text of ${12 * times} characters`]: { op: 'pages', filled: true, ...foreign },
    [`Upsert, values of ${6 * times} kB`]: { op: 'bulk', ...big },
    [`Scan, values of ${6 * times} kB`]: { op: 'pages', filled: true, ...big },
    [`Look-up over TLS, ${crowd} callers`]: { op: 'get', ...LOADED, tls: true, callers: crowd },
    [`Upsert, a signal each, ${(10 * crowd).toLocaleString('en')} callers`]: {
      op: 'upsert',
      signal: true,
      callers: 10 * crowd,
    },
    [`Search by key, ${crowd} callers`]: { op: 'search', peerOp: 'get', ...LOADED, callers: crowd },
    [`Upsert over ${many.tables.toLocaleString('en')} tables, 100 callers`]: { op: 'upsert', ...many },
  };
}

const FROM_DISK = {
  'Look-up from disk, 1 caller': { op: 'get', ...LOADED },
  'Look-up from disk, 100 callers': { op: 'get', callers: 100, ...LOADED },
  'Scan from disk, by pages': { op: 'pages', ...LOADED },
};

const SIXTY = { ...LOADED, table: 'sixty', buckets: 60 };
const FEW = { table: 'few', rows: 600, keys: 600, filled: true, buckets: 60 };

/** Reads of a server that is `ms` away. */
function overLink(ms) {
  const goal = ms === 20 ? 2 : 1;
  return {
    [`At ${ms} ms, scan of a million rows in 60 tablets`]: { goal, op: 'pages', peerOp: 'tokens', ...SIXTY },
    [`At ${ms} ms, scan of a million rows in 4 tablets`]: { op: 'pages', peerOp: 'tokens', ...LOADED },
    [`At ${ms} ms, search of 600 rows in 60 tablets`]: { op: 'searchAll', peerOp: 'tokens', ...FEW },
    [`At ${ms} ms, look-up, 100 callers`]: { op: 'get', callers: 100, ...LOADED },
  };
}

/** Makes the server write its rows out, as it does by itself two minutes after they came. */
async function flush({ address }) {
  await cli('tserver', 'set_flag', address, 'flush_threshold_mb', '8');
  await until(async () => !(await cli('tserver', 'dump_memtrackers', address)).includes('MemRowSet-0'), 60_000);
}

async function createTables(kudu, work, existing) {
  const types = Array.from({ length: work.columns }, (_, index) => [`c${index}`, index % 2 ? 'double' : 'string']);
  const columns = { id: 'int64', ...Object.fromEntries(types) };
  const hash = work.tables === 1 ? [{ columns: ['id'], buckets: work.buckets }] : [];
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

/** Runs `work` on a new cluster, which clients reach directly or through `far`. */
async function onCluster(far, work) {
  const port = far && (await freePort());
  const advertised = far ? [`--rpc_advertised_addresses=127.0.0.1:${port}`] : [];
  const cluster = await startCluster({ serverFlags: ['--flush_threshold_secs=3000', ...advertised] });
  try {
    const [server] = cluster.tabletServers;
    const addressMap = far ? { [await far.proxy(server.port, port)]: server.address } : {};
    const masters = far ? await far.proxy(cluster.masters[0].port) : cluster.addresses;
    const kudu = await connectKudu({ masters: cluster.addresses, addressMap, callTimeoutMs: 120_000 });
    await work({ cluster, masters, kudu });
    await kudu.close();
  } finally {
    await far?.close();
    await cluster.stop();
  }
}

async function compareAll({ cluster, masters, kudu }, cases, { warmUpMs, ...options }, prepare) {
  const chosen = Object.entries(cases).filter(([title]) => selected(title));
  if (chosen.length === 0) return;
  const classes = mkdtempSync(join(cluster.root, 'classes'));
  const contenders = {
    millpond: node(new URL('contender.js', import.meta.url), masters),
    'Java client': [...(await compileJava(new URL('Peer.java', import.meta.url), 'Peer', classes)), masters],
  };
  for (const [title, { goal = 1, ...own }] of chosen) {
    const work = { ...USUAL, table: 'scratch', warmUpMs, ...own };
    await createTables(kudu, work, await kudu.listTables());
    await prepare?.();
    await compare({ title, goal, contenders, work, warmUpRounds: 1, ...options });
    const scratch = (await kudu.listTables()).filter((name) => name.startsWith('scratch'));
    await Promise.all(scratch.map((name) => kudu.dropTable(name)));
  }
}

/** Prints the median of several tries, since the client's own checks in the background can add to one. */
async function countRoundTrips(far, { masters, kudu }) {
  await createTables(kudu, { ...USUAL, ...FEW }, []);
  const client = await connectKudu({ masters });
  const counts = [];
  for (let tries = 0; tries < 9; tries++) counts.push(await far.roundTrips(() => client.search('few0', {})));
  await client.close();
  const count = median(counts);
  console.log(`\n${ROUND_TRIPS}: ${count} (goal: 3${count > 3 ? ', missed' : ''})`);
}

export default async function suite() {
  if (missingJava) return console.log(`Skipped: ${missingJava}`);
  const brief = { warmUpMs: 2000, roundMs: 150 };
  printHeader();
  for (const ms of [1, 20]) {
    const cases = overLink(ms);
    if (Object.keys(cases).some(selected))
      await onCluster(atDistance(ms), (on) => compareAll(on, cases, { warmUpMs: 3000 }));
  }
  await onCluster(undefined, async (on) => {
    await compareAll(on, GOALS, { warmUpMs: 4000 });
    await compareAll(on, { ...elsewhere(1), ...elsewhere(10) }, brief);
    await compareAll(on, FROM_DISK, brief, () => flush(on.cluster.tabletServers[0]));
    if (selected('Streaming ten million rows')) await streamTenMillion(on.kudu, on.masters);
  });
  if (!selected(ROUND_TRIPS)) return;
  const far = atDistance(100);
  await onCluster(far, (on) => countRoundTrips(far, on));
}
