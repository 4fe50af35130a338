// Thrift calls against the stock C++ server on loopback (a thread for each connection), through pools of 10.
// millpond loads the .thrift file. The last column compares that with millpond on the compiler's module (`js:node`),
// which the peers run too: generic-pool over the stock client, and node-thrift-pool. The rows that receive structs add
// generic-pool over thriftrw's codec, and the pipelined rows one shared stock connection. Every answer is checked.
// millpond keeps its defaults, deadlines included; the peers have no deadline on a call.
// Rows that send a lot use the C++ event-loop server, since the threaded one cuts a stock client off after 100 MB.
import { execFileSync } from 'node:child_process';
import { CORPUS, missingCorpus } from '../../test/thrift/corpus.js';
import { missing, startServer } from '../../test/thrift/servers.js';
import { certificate, generate } from '../../test/thrift/toolchain.js';
import { figure, median, node, printHeader, printRow, race, rateOf, selected } from '../harness.js';

const POOLS = ['generic-pool', 'node-thrift-pool'];
const TRANSPORTS = ['framed', 'buffered'];
const callersText = (callers) => `${callers.toLocaleString('en')} caller${callers === 1 ? '' : 's'}`;

const GOALS = [
  ...TRANSPORTS.flatMap((transport) =>
    [1, 100, 1000].map((callers) => ({
      title: `Small calls, ${transport}, ${callersText(callers)}`,
      goal: { 1: 1.2, 100: 3, 1000: 2 }[callers],
      work: { call: 'add', transport, callers },
    })),
  ),
  ...[
    { title: 'Sending 1,000 structs', goal: 15, work: { call: 'putItems', size: 1000, kind: 'nonblocking' } },
    { title: 'Sending 1 MB', goal: 2, work: { call: 'putBlob', size: 1e6, kind: 'nonblocking' } },
    {
      title: 'Receiving 1,000 structs',
      goal: 3,
      names: [...POOLS, 'thriftrw'],
      work: { call: 'getItems', size: 1000 },
    },
    { title: 'Receiving 1,000 structs, compact', goal: 3, work: { call: 'getItems', size: 1000, protocol: 'compact' } },
    { title: 'Receiving 1 MB', goal: 1, work: { call: 'getBlob', size: 1e6 } },
  ].flatMap(({ title, work, ...row }) =>
    [1, 100].map((callers) => ({ ...row, title: `${title}, ${callersText(callers)}`, work: { ...work, callers } })),
  ),
  ...TRANSPORTS.map((transport) => ({
    title: `Small calls, ${transport}, 1,000 callers, concurrency 64`,
    goal: 2,
    names: [...POOLS, 'one-shared-connection'],
    work: { call: 'add', transport, callers: 1000, concurrency: 64 },
  })),
];

/** Each of these runs at its usual size and at ten times that. `#` is the figure that grows. */
const EVERYWHERE = [
  ['use() with two calls, # callers', 'callers', 100, { call: 'add', way: 'use' }],
  ['acquire() with two calls, # callers', 'callers', 100, { call: 'add', way: 'acquire' }],
  ['A new client and signal for each call, # callers', 'callers', 100, { call: 'add', way: 'signal' }],
  ['Compact, sending # structs', 'size', 100, { call: 'putItems', protocol: 'compact', kind: 'nonblocking' }],
  [
    'Compact and buffered, receiving # structs',
    'size',
    100,
    { call: 'getItems', protocol: 'compact', transport: 'buffered' },
  ],
  ['TLS, echoing # characters', 'size', 200, { call: 'echo', tls: true }],
  ['TLS, receiving # bytes', 'size', 1e5, { call: 'getBlob', tls: true }],
  ['Echoing # non-ASCII characters', 'size', 1000, { call: 'echoForeign', kind: 'nonblocking' }],
  ['Echoing structs nested # deep', 'size', 6, { call: 'mirrorTree', kind: 'nonblocking' }],
  ['Echoing a map of # structs', 'size', 200, { call: 'mirrorMap', kind: 'nonblocking' }],
  ['Sending # sparse plain objects', 'size', 1000, { call: 'putSparse', kind: 'nonblocking' }],
  ['Sending # bytes', 'size', 1.5e6, { call: 'putBlob', kind: 'nonblocking', callers: 2 }],
  ['Receiving # bytes, buffered', 'size', 1.5e6, { call: 'getBlob', transport: 'buffered', callers: 2 }],
].flatMap(([title, key, usual, work]) =>
  [usual, usual * 10].map((figure) => ({
    title: title.replace('#', Number(figure).toLocaleString('en')),
    goal: 1,
    names: ['generic-pool'],
    roundMs: 300,
    work: { callers: 20, ...work, [key]: figure },
  })),
);

function printRates(title, goal, { millpond, compiled, ...peers }) {
  const rates = Object.entries(peers).map(([name, rounds]) => [name, rateOf(rounds)]);
  const [peer, peerRate] = rates.toSorted((a, b) => b[1] - a[1])[0];
  const rate = rateOf(millpond);
  const times = (other) => `${(rate / other).toFixed(2)}x`;
  const verdict = `${goal}x${rate / peerRate < goal ? ', missed' : ''}`;
  printRow(title, figure(rate), `${figure(peerRate)} (${peer})`, times(peerRate), verdict, times(rateOf(compiled)));
}

function printLoadTime() {
  const [title, goalMs] = ["Loading the Hive metastore's IDL", 100];
  if (!selected(title)) return;
  if (missingCorpus) return console.log(`Skipped: ${missingCorpus}`);
  const { path, service } = CORPUS.find((file) => file.service === 'ThriftHiveMetastore');
  const [command, ...args] = node(new URL('load.js', import.meta.url), path, service);
  const ms = median(Array.from({ length: 5 }, () => Number(execFileSync(command, args))));
  printRow(title, `${figure(ms)} ms`, '', '', `${goalMs} ms${ms > goalMs ? ', missed' : ''}`, '');
}

export default async function suite() {
  if (missing('cpp')) return console.log(`Skipped: ${missing('cpp')}`);
  const generated = await generate('js:node');
  printHeader([
    'Work',
    'millpond, per second',
    'Fastest peer, per second',
    'Ratio',
    'Goal',
    'Against a compiled module',
  ]);
  printLoadTime();
  for (const { title, goal, names = POOLS, roundMs, work } of [...GOALS, ...EVERYWHERE]) {
    if (!selected(title)) continue;
    const { transport = 'framed', protocol = 'binary', kind } = work;
    const tls = work.tls && (await certificate());
    const server = await startServer({ runtime: 'cpp', transport, protocol, kind, tls });
    try {
      const contenders = ['millpond', 'compiled', ...names].map((name) => [
        name,
        node(new URL('contender.js', import.meta.url), name),
      ]);
      const setting = { ...work, transport, protocol, tls, generated, port: server.port };
      printRates(title, goal, await race(Object.fromEntries(contenders), setting, { warmUpRounds: 3, roundMs }));
    } finally {
      await server.kill();
    }
  }
}
