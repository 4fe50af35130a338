// millpond against GridDB's Node addon, whose folder GRIDDB_NODE_API names, on one real node with its default syncing.
// Both run inside the server's network namespace, with no relay between, and each has containers of its own.
// millpond keeps its defaults. The addon has one store, since each call blocks, and its containers are opened once.
import { spawn } from 'node:child_process';
import { connectGridDB } from 'millpond/griddb';
import { missing, startGridDB } from '../../test/griddb/server.js';
import { compare, figure, node, printHeader, printRow, selected } from '../harness.js';
import { loadGateway, REQUESTS } from './gateway.js';
import { reads } from './reads.js';
import { SHAPES } from './shapes.js';

const CONTENDERS = ['millpond', 'griddb-node-api'];
const GATEWAY_SECONDS = 60;
const spelt = (count) => count.toLocaleString('en');
const perCallers = (title, goal, work, counts = [100, 1000]) =>
  counts.map((callers) => ({
    title: `${title}, ${spelt(callers)} caller${callers > 1 ? 's' : ''}`,
    goal,
    work: { ...work, callers },
  }));

const GOALS = [
  ...perCallers('`put`, one container', 10, { call: 'put' }),
  ...perCallers('`put` over 100 containers', 3, { call: 'put', containers: 100 }),
  ...perCallers('`get`', 3, { call: 'get', stored: 10_000 }),
  { title: 'Query of 100,000 rows', goal: 3, work: { call: 'query', stored: 100_000, callers: 1 } },
  {
    title: 'Query of 100,000 rows, with a condition',
    goal: 3,
    work: { call: 'query', way: 'where', stored: 100_000, callers: 1 },
  },
  { title: '`put` of 10,000 rows at once', goal: 1.4, work: { call: 'putRows', rows: 10_000, callers: 1 } },
  ...perCallers('`put`', 0.8, { call: 'put' }, [1]),
  ...perCallers('`get`', 1, { call: 'get', stored: 10_000 }, [1]),
];

/** A case at its usual size and at ten times that. `#` is the figure that grows. */
const grown = (title, key, usual, work) =>
  [usual, usual * 10].map((size) => ({
    title: title.replace('#', spelt(size)),
    goal: 1,
    roundMs: 200,
    work: { callers: 20, ...work, [key]: size },
  }));
const bothWays = (title, key, usual, { keys = 1000, ...work }) => [
  ...grown(`\`put\`${title}`, key, usual, { call: 'put', keys, ...work }),
  ...grown(`\`get\`${title}`, key, usual, { call: 'get', stored: keys, ...work }),
];

const EVERYWHERE = [
  ...bothWays(' with a new signal each, # callers', 'callers', 100, { way: 'signal' }),
  ...bothWays(' from a config with monitors on, # callers', 'callers', 100, { way: 'monitored' }),
  ...grown('`put` then `remove`, # callers', 'callers', 100, { call: 'putRemove' }),
  ...grown('Transactions of # puts', 'rows', 3, { call: 'transaction' }),
  ...grown('`search` for # rows', 'rows', 20, { call: 'search', stored: 10_000 }),
  ...grown('`search` for any of # keys', 'rows', 20, { call: 'search', way: 'in', stored: 10_000, callers: 4 }),
  ...grown('`putMany` of 10 rows to each of # containers', 'containers', 100, {
    call: 'putMany',
    rows: 10,
    callers: 1,
  }),
  ...bothWays(' of # non-ASCII characters', 'size', 500, { shape: 'foreign' }),
  ...bothWays(' of # columns', 'size', 100, { shape: 'wide' }),
  ...bothWays(' of # columns, nine in ten null', 'size', 100, { shape: 'sparse' }),
  ...bothWays(' of a blob of # bytes', 'size', 1e6, { shape: 'blob', keys: 4, callers: 4 }),
  ...bothWays(' over # containers', 'containers', 500, { keys: 5, callers: 200 }),
];

async function fill(grid, name, { columns, object }, count) {
  await grid.createContainer(name, { columns });
  for (let from = 0; from < count; from += 10_000) {
    await grid.put(
      name,
      Array.from({ length: Math.min(10_000, count - from) }, (_, at) => object(from + at)),
    );
  }
}

async function inGroups(names, work) {
  for (let at = 0; at < names.length; at += 100) await Promise.all(names.slice(at, at + 100).map(work));
}

async function race(server, grid, { work: given, ...row }) {
  const work = { shape: 'reading', containers: 1, stored: 0, ...given };
  const namesOf = (owner) => Array.from({ length: work.containers }, (_, at) => `${owner}${at}@${at}`);
  const names = Object.fromEntries(CONTENDERS.map((name) => [name, namesOf(name)]));
  const every = Object.values(names).flat();
  const shape = SHAPES[work.shape](work.size);
  await inGroups(every, (name) => fill(grid, name, shape, work.stored));
  const command = (name) => [name, server.inside(node(new URL('contender.js', import.meta.url), name))];
  const contenders = Object.fromEntries(CONTENDERS.map(command));
  await compare({ ...row, contenders, work: { ...work, names, options: server.options } });
  await inGroups(every, (name) => grid.dropContainer(name));
}

async function bound(server, name, options, ...args) {
  const settings = JSON.stringify({ ...server.options, ...options });
  const [command, ...rest] = server.inside(node(new URL('bounds.js', import.meta.url), name, settings, ...args));
  const child = spawn(command, rest, { stdio: ['ignore', 'pipe', 'inherit', 'ipc'] });
  child.once('message', () => server.freeze().then(() => child.send('frozen')));
  const output = (await child.stdout.toArray()).join('');
  server.thaw();
  if (output === '') throw new Error(`measuring ${name} failed`);
  return Number(output);
}

async function bounds(server, grid) {
  let filled;
  const under = async (title, goal, unit, ...how) => {
    if (!selected(title)) return;
    await (filled ??= fill(grid, 'million', SHAPES.reading(), 1e6));
    const value = await bound(server, ...how);
    printRow(title, `${figure(value)} ${unit}`, `${goal} ${unit}${value < goal ? '' : ', missed'}`);
  };
  printHeader(['Bound', 'Measured', 'Goal']);
  await under('Peak memory, streaming a million rows', 200, 'MB', 'stream', {}, 'select *');
  await under('Peak memory, streaming them with a condition', 200, 'MB', 'stream', {}, 'select * where id >= 0');
  await under('Event-loop delay, 1,000 callers, server frozen', 50, 'ms', 'frozen', { callTimeoutMs: 1000 });
  const title = `Gateway, ${spelt(REQUESTS)} concurrent requests for ${GATEWAY_SECONDS} s`;
  if (!selected(title)) return;
  const { stored, others, connections } = await loadGateway(server, grid, GATEWAY_SECONDS);
  const refusals = Object.entries(others).map(([status, count]) => `, ${spelt(count)} answered ${status}`);
  const outcome = `${connections} connections; ${spelt(stored)} readings acknowledged, all found${refusals.join('')}`;
  printRow(title, outcome, `20 connections${connections > 20 ? ', missed' : ''}`);
}

export default async function suite() {
  if (missing) return console.log(`Skipped: ${missing}`);
  const server = await startGridDB({ logWriteMode: 1 });
  try {
    const grid = await connectGridDB(server.options);
    if (process.env.GRIDDB_NODE_API) {
      printHeader();
      for (const row of [...GOALS, ...EVERYWHERE]) if (selected(row.title)) await race(server, grid, row);
    } else console.log('Comparisons skipped: GRIDDB_NODE_API does not name a build of griddb-node-api');
    console.log();
    await bounds(server, grid);
    await grid.close();
  } finally {
    await server.stop();
  }
  console.log();
  await reads();
}
