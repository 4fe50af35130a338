// Thrift calls against the stock C++ server on loopback (a thread for each connection), through pools of 10.
// All contenders run the same generated code (`js:node`, which node-thrift-pool needs), and check every answer.
// The peers are generic-pool over the stock client, and node-thrift-pool; the pipelined rows add one shared stock
// connection. millpond keeps its defaults, deadlines included; the peers have no deadline on a call.
// Rows that send a lot use the C++ event-loop server, since the threaded one cuts a stock client off after 100 MB.
import { missing, startServer } from '../../test/thrift/servers.js';
import { certificate, generate } from '../../test/thrift/toolchain.js';
import { compare, node, printHeader, selected } from '../harness.js';

const POOLS = ['millpond', 'generic-pool', 'node-thrift-pool'];
const TRANSPORTS = ['framed', 'buffered'];
const callersText = (callers) => `${callers.toLocaleString('en')} caller${callers === 1 ? '' : 's'}`;

const GOALS = [
  ...TRANSPORTS.flatMap((transport) =>
    [1, 100, 1000].map((callers) => ({
      title: `Small calls, ${transport}, ${callersText(callers)}`,
      goal: callers === 1 ? 1.2 : 2,
      work: { call: 'add', transport, callers },
    })),
  ),
  ...[
    { title: 'Sending 1,000 structs', goal: 5, work: { call: 'putItems', size: 1000, kind: 'nonblocking' } },
    { title: 'Sending 1 MB', goal: 2, work: { call: 'putBlob', size: 1e6, kind: 'nonblocking' } },
    { title: 'Receiving 1,000 structs', goal: 1, work: { call: 'getItems', size: 1000 } },
    { title: 'Receiving 1 MB', goal: 1, work: { call: 'getBlob', size: 1e6 } },
  ].flatMap(({ title, goal, work }) =>
    [1, 100].map((callers) => ({ title: `${title}, ${callersText(callers)}`, goal, work: { ...work, callers } })),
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
    names: POOLS.slice(0, 2),
    roundMs: 300,
    work: { callers: 20, ...work, [key]: figure },
  })),
);

export default async function suite() {
  if (missing('cpp')) return console.log(`Skipped: ${missing('cpp')}`);
  const generated = await generate('js:node');
  printHeader();
  for (const { names = POOLS, work, ...row } of [...GOALS, ...EVERYWHERE]) {
    if (!selected(row.title)) continue;
    const { transport = 'framed', protocol = 'binary', kind } = work;
    const tls = work.tls && (await certificate());
    const server = await startServer({ runtime: 'cpp', transport, protocol, kind, tls });
    try {
      const contenders = names.map((name) => [name, node(new URL('contender.js', import.meta.url), name)]);
      const setting = { transport, protocol, tls, generated, port: server.port };
      await compare({
        ...row,
        warmUpRounds: 3,
        contenders: Object.fromEntries(contenders),
        work: { ...work, ...setting },
      });
    } finally {
      await server.kill();
    }
  }
}
