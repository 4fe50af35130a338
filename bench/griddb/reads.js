// Reads and SQL against GridDB's Java client (GRIDDB_JAVA_CLIENT names its jar) and its JDBC driver (GRIDDB_JDBC).
// Java has a thread and a store or connection for each caller, containers that are opened once, and prepared statements.
// With no distance both run inside the server's network namespace; otherwise behind a delaying proxy in this process.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connectGridDB } from 'millpond/griddb';
import { startGridDB } from '../../test/griddb/server.js';
import { atDistance } from '../../test/support/distance.js';
import { freePort } from '../../test/support/loopback.js';
import { compare, node, printHeader, printRow, selected } from '../harness.js';
import { SHAPES } from './shapes.js';

const { GRIDDB_JAVA_CLIENT, GRIDDB_JDBC } = process.env;
const STORED = 100_000;
const SENSORS = 2000;
const MOST_ROUND_TRIPS = 6;

const LATEST = { call: 'latestAtOnce', rows: SENSORS };
const STREAM = { call: 'stream', rows: STORED };
const CASES = [
  { title: 'Latest value of 2,000 sensors, by `queryMany`', goal: 1, ...LATEST },
  { title: 'Latest value of 2,000 sensors, by a `query` each', goal: 1, ...LATEST, call: 'latest' },
  { title: '`getMany` of 1,000 keys', call: 'getMany', rows: 1000 },
  { title: 'SQL, one row by its key, 100 callers', goal: 2, call: 'sqlOne', callers: 100 },
  { title: 'SQL, 100,000 rows', goal: 1, call: 'sqlAll', rows: STORED },
  ...[1, 20].flatMap((ms) => [
    { title: `At ${ms} ms: \`get\`, 100 callers`, ms, call: 'get', callers: 100 },
    { title: `At ${ms} ms: a stream of 100,000 rows`, ms, ...STREAM },
  ]),
  // At 20 ms Java would take most of a minute just to open the containers.
  { title: 'At 1 ms: latest value of 2,000 sensors', ms: 1, goal: 1, ...LATEST },
];

const range = (count, make) => Array.from({ length: count }, (_, at) => make(at));

async function fill(options, withSensors) {
  const grid = await connectGridDB(options);
  const { columns, object } = SHAPES.reading();
  await grid.createContainer('readings', { columns });
  await grid.put('readings', range(STORED, object));
  const series = { type: 'timeSeries', columns: { time: 'timestamp', value: 'double' } };
  const fillSensor = async (at) => {
    await grid.createContainer(`sensor${at}`, series);
    await grid.put(
      `sensor${at}`,
      range(10, (value) => ({ time: new Date(value), value })),
    );
  };
  if (withSensors) await Promise.all(range(SENSORS, fillSensor));
  await grid.close();
}

/** The two jars hold classes of the same names, so the one that is timed must come first. */
function compilePeer(folder) {
  const source = fileURLToPath(new URL('Peer.java', import.meta.url));
  execFileSync('javac', ['-nowarn', '-cp', GRIDDB_JAVA_CLIENT, '-d', folder, source]);
  return (jars) => ['java', '-cp', [...jars, folder].join(delimiter), 'Peer'];
}

async function countRoundTrips(options, far) {
  const grid = await connectGridDB({ ...options, pool: { validateAfterIdleMs: Infinity } });
  await grid.get('readings', 0);
  const trips = await far.roundTrips(() => grid.query('readings', 'select * where id >= 0').toArray());
  await grid.close();
  return trips;
}

export async function reads() {
  const bound = 'A stream of 5 MB';
  const cases = GRIDDB_JAVA_CLIENT && GRIDDB_JDBC ? CASES.filter(({ title }) => selected(title)) : [];
  if (!GRIDDB_JAVA_CLIENT || !GRIDDB_JDBC)
    console.log('Java skipped: GRIDDB_JAVA_CLIENT and GRIDDB_JDBC must name jars');
  if (cases.length === 0 && !selected(bound)) return;
  const relayPort = await freePort();
  const server = await startGridDB({ logWriteMode: 1, relayPort });
  const { options, address } = server;
  const folder = mkdtempSync(join(tmpdir(), 'millpond-'));
  const behindProxy = async (ms, work) => {
    const far = atDistance(ms);
    await far.proxy(relayPort, server.port);
    return work(far).finally(() => far.close());
  };
  try {
    await fill(
      { ...options, nodes: `127.0.0.1:${relayPort}` },
      cases.some(({ call }) => call.startsWith('latest')),
    );
    const java = cases.length > 0 && compilePeer(folder);
    if (java) printHeader();
    for (const { title, goal, ms, ...own } of cases) {
      const place = ms === undefined ? server.inside : (command) => command;
      const isSql = own.call.startsWith('sql');
      const contenders = {
        millpond: place(node(new URL('reader.js', import.meta.url))),
        [isSql ? 'JDBC' : 'Java client']: place(java(isSql ? [GRIDDB_JDBC, GRIDDB_JAVA_CLIENT] : [GRIDDB_JAVA_CLIENT])),
      };
      const work = { callers: 1, rows: 1, stored: STORED, warmUpMs: 2000, address, options, ...own };
      const race = () => compare({ title, goal, contenders, work, warmUpRounds: 1 });
      await (ms === undefined ? race() : behindProxy(ms, race));
    }
    if (!selected(bound)) return;
    const trips = await behindProxy(100, (far) => countRoundTrips(options, far));
    console.log();
    printHeader(['Bound', 'Measured', 'Goal']);
    printRow(
      bound,
      `${trips} round trips`,
      `${MOST_ROUND_TRIPS} round trips${trips > MOST_ROUND_TRIPS ? ', missed' : ''}`,
    );
  } finally {
    rmSync(folder, { recursive: true });
    await server.stop();
  }
}
