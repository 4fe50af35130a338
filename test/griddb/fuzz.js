// Feeds mutations of recorded real replies to the decoders, and then to a whole client. Prints how they ended.
// It runs in a process of its own, under a cap on time and memory, and throws at an error that has no code.
import { MillpondError } from '../../build/base/errors.js';
import { connectGridDB } from '../../build/griddb/index.js';
import { Container } from '../../build/griddb/routing/container.js';
import { readDescription, readNames } from '../../build/griddb/messages/containers.js';
import { readError } from '../../build/griddb/messages/errors.js';
import { readConnect, readLogin } from '../../build/griddb/messages/login.js';
import { readAnswer, readFetched, readMultiQuery } from '../../build/griddb/messages/query.js';
import { readMultiGet } from '../../build/griddb/messages/multi-get.js';
import { readSqlReply } from '../../build/griddb/messages/sql.js';
import { readMaster, readOwner } from '../../build/griddb/messages/routing.js';
import { Reader } from '../../build/griddb/wire/frames.js';
import { startProxy } from '../support/proxy.js';
import { seeded } from '../support/random.js';
import { EDGE_ROWS, EVERY_TYPE } from './samples.js';
import { LOGIN } from './server.js';
import { framesTo, int32, typeOf } from './stand-in.js';
import { parseLine, readRecording, startPlayer } from './tape.js';

const [decodings = 100_000, sessions = 300, seed = 1] = process.argv.slice(2).map(Number);
const random = seeded(seed);
const EDGES = [0, 1, -1, 127, 128, 255, 2 ** 16, 2 ** 30, 2 ** 31 - 1, -(2 ** 31)];

function mutate(bytes) {
  // Most structure is near the start.
  const at = random.below(random() < 0.5 ? Math.min(bytes.length, 64) : bytes.length);
  const replace = (count, insert) => Buffer.concat([bytes.subarray(0, at), insert, bytes.subarray(at + count)]);
  const mutated = random.pick([
    () => replace(1, Buffer.of(bytes[at] ^ (1 << random.below(8)))),
    () => replace(1, Buffer.of(random.below(256))),
    () => replace(4, int32(random.pick(EDGES))),
    () => replace(8, Buffer.concat([int32(random.pick(EDGES)), int32(random.pick(EDGES))])),
    () => replace(random.below(9), bytes.subarray(0, random.below(9))),
    () => bytes.subarray(0, at),
  ])();
  return random() < 0.3 ? mutate(mutated) : mutated;
}

const endings = { decoders: {}, client: {} };
async function tally(counts, work) {
  let ending = 'value';
  try {
    await work();
  } catch (error) {
    if (!(error instanceof MillpondError)) throw error;
    ending = error.code;
  }
  counts[ending] = (counts[ending] ?? 0) + 1;
}

/** Each reply on a tape, with its decoder. Rows are read as those of the container last described. */
function casesOf(tape) {
  let latest;
  return tape.map(parseLine).flatMap(({ statement, outcome }) => {
    const container = latest;
    const describe = (reply) => {
      const description = readDescription(reply);
      return description && new Container(description, 0, 0, random.pick(['bigint', 'string']));
    };
    const decoders = {
      connect: [readConnect],
      login: [readLogin],
      address: [readMaster, readOwner],
      names: [readNames],
      describe: [describe],
      get: [(reply) => container.readRow(reply)],
      query: [(reply) => readAnswer(reply, container.readRows, 'bigint')],
      fetch: [(reply) => readFetched(reply, container.readRows)],
      multiGet: [(reply) => readMultiGet(reply, [{ container, keys: Array(2 + random.below(3)) }])],
      multiQuery: [(reply) => readMultiQuery(reply, 3).map((one) => readAnswer(one, container.readRows, 'bigint'))],
      sqlQuery: [(reply) => readSqlReply(reply, 'bigint')],
    };
    const body = outcome.subarray(1);
    if (outcome[0] !== 0) return [{ kind: 'error', body, decode: (reply) => readError(reply, outcome[0], 'node') }];
    if (statement === 'describe' && !body.includes('outline')) latest = describe(new Reader(body)) ?? latest;
    if (container === undefined && ['get', 'query', 'fetch', 'multiGet', 'multiQuery'].includes(statement)) return [];
    return (decoders[statement] ?? []).map((decode) => ({ kind: statement, body, decode }));
  });
}

const tapes = Object.assign(
  ...['login', 'containers', 'queries', 'look-ups', 'sql'].map((name) => readRecording(name)),
);
const byKind = new Map();
for (const one of Object.values(tapes).flatMap(casesOf)) {
  // Replies of one length are much alike, and a few kinds would crowd out the rest.
  byKind.set(one.kind, (byKind.get(one.kind) ?? new Map()).set(one.body.length * 2 + random.below(2), one));
}
const kinds = [...byKind.values()].map((cases) => [...cases.values()]);
for (let left = decodings; left > 0; left--) {
  const { body, decode } = random.pick(random.pick(kinds));
  await tally(endings.decoders, () => decode(new Reader(mutate(body))));
}

const player = await startPlayer(tapes['reads back every type as it was written']);
const proxy = await startProxy(player.port);
proxy.onConnection = (pair) => {
  const { down } = pair;
  // Addresses are left alone here, or the client would dial whatever they became.
  pair.down = framesTo((frame) => down(typeOf(frame) !== 'address' && random() < 0.15 ? mutate(frame) : frame));
};
async function session() {
  const options = { nodes: proxy.address, ...LOGIN, callTimeoutMs: 200, pool: { createTimeoutMs: 200 } };
  const grid = await connectGridDB(options);
  try {
    await grid.createContainer('types', { columns: EVERY_TYPE, ifNotExists: true });
    await grid.put('types', EDGE_ROWS);
    await grid.search('types', {});
    await grid.get('types', 2);
  } finally {
    await grid.close();
  }
}
let sessionsLeft = sessions;
async function runner() {
  while (sessionsLeft-- > 0) await tally(endings.client, session);
}
await Promise.all(Array.from({ length: 10 }, runner));
player.close();
await proxy.close();
console.log(JSON.stringify({ ...endings, kinds: kinds.length, peakMb: process.resourceUsage().maxRSS / 1024 }));
