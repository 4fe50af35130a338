// node fuzz.js MASTERS ROUNDS: takes real replies of each kind, damages them, and decodes them as the client would.
// Anything but a value or a coded error ends the process. It prints how many of each kind ended which way.
import { MillpondError } from '../../build/base/errors.js';
import { Replies, requestFrame } from '../../build/kudu/wire/frames.js';
import { OPERATIONS, RowOperations } from '../../build/kudu/wire/row-operations.js';
import { isAlterTableDone, listTables } from '../../build/kudu/messages/catalog.js';
import { connectToMaster, getMasterRegistration, listTabletServers } from '../../build/kudu/messages/cluster.js';
import { getTableLocations, getTabletLocation } from '../../build/kudu/messages/locations.js';
import { connectionContext, offer, sasl } from '../../build/kudu/messages/negotiation.js';
import { rpcRefusal } from '../../build/kudu/messages/refusals.js';
import { ping } from '../../build/kudu/messages/rpc.js';
import { openScan } from '../../build/kudu/messages/scan.js';
import { getTableSchema } from '../../build/kudu/messages/schema.js';
import { Session } from '../../build/kudu/messages/session.js';
import { WriteRpc } from '../../build/kudu/messages/write.js';
import { takeStep } from '../../build/kudu/connection/step.js';
import { describe } from '../../build/kudu/admin/description.js';
import { prune } from '../../build/kudu/routing/pruning.js';
import { Table } from '../../build/kudu/routing/table.js';
import { dial } from '../../build/net/dial.js';
import { seeded } from '../support/random.js';

const [master, rounds] = [process.argv[2], Number(process.argv[3])];
const samples = [];

/** Gives a function that makes a real call, and keeps its reply as a sample. `use` does more with the result. */
async function open(address) {
  const socket = (await dial(address, new AbortController().signal)).ref();
  const keep = (kind, { bytes, read }, use = () => {}) =>
    takeStep(socket, address, {
      bytes,
      read(reply) {
        samples.push({ kind, frame: reply.bytes, decode: (damaged) => use(read(damaged, address)) });
        return Promise.resolve().then(() => read(reply, address));
      },
    });
  await keep('negotiation', offer([1], 'PLAIN', false));
  await keep('negotiation', sasl(Buffer.from('\0fuzz\0'), 'PLAIN'));
  socket.write(connectionContext());
  const readOf = (rpc) => (reply) => {
    if (reply.isError) throw rpcRefusal(reply.body, address);
    return rpc.read(reply, address);
  };
  return (kind, rpc, use) => keep(kind, { bytes: requestFrame(1, rpc, 30_000), read: readOf(rpc) }, use);
}

const tableOf = (schema, locations) => new Table('fuzzed', schema, locations, new Session(), 'bigint');

function exercise(table) {
  describe(table, 'string');
  prune(table.partitions, []);
  table.partitions.tabletFor(table.layout.key({ id: 1 }));
  return [table.whole, table.forLookUp];
}

const askMaster = await open(master);
await askMaster('catalog', connectToMaster());
await askMaster('catalog', listTables());
await askMaster('catalog', getMasterRegistration());
const [{ node: server }] = await askMaster('catalog', listTabletServers());
await askMaster('refusal', getTableSchema('absent')).catch(() => {});
await askMaster('refusal', ping('no.such.Service')).catch(() => {});
const schema = await askMaster('schema', getTableSchema('fuzzed'), (damaged) => exercise(tableOf(damaged, locations)));
const locations = await askMaster('locations', getTableLocations(schema.id), (damaged) =>
  exercise(tableOf(schema, damaged)),
);
await askMaster('catalog', isAlterTableDone(schema.id));
await askMaster('locations', getTabletLocation(locations[0].id));

const askServer = await open(server);
const table = tableOf(schema, locations);
const { columns } = table.layout;
const tablet = table.partitions.tabletFor([1]);
const rows = new RowOperations().begin(columns);
rows.add(OPERATIONS.insert, [1]);
await askServer('write', new WriteRpc(tablet, table, { sequence: 0, attempts: 0 }, rows.finish(), 1));
for (const [{ fields, decoder }, limit] of [
  [table.whole, 12],
  [table.forLookUp, 1],
  [table.projection([0], 1), Infinity],
]) {
  const query = { columns, projection: fields, predicates: [], ordered: true };
  await askServer('scan', openScan(tablet, query, { limit }, 128 * 1024), ({ block }) => {
    if (block === undefined) return;
    decoder.check(block);
    block.key = [1];
    decoder.take(block, Infinity);
  });
}

const random = seeded(1);
const EDGES = [0, 1, 0x7f, 0x80, 0xff];
const HUGE = Buffer.of(0xff, 0xff, 0xff, 0xff, 0x07);

function damage(frame) {
  let bytes = Buffer.from(frame);
  for (let count = 1 + random.below(3); count > 0; count--) {
    const at = random.below(bytes.length);
    const kind = random.below(10);
    if (kind < 3) bytes[at] ^= 1 << random.below(8);
    else if (kind < 5) bytes[at] = random.pick(EDGES);
    else if (kind < 7) bytes[at] = random.below(22);
    else if (kind < 8) HUGE.copy(bytes, at);
    else if (kind < 9) frame.copy(bytes, at, random.below(frame.length), frame.length);
    else bytes = Buffer.concat([bytes.subarray(0, at + 1), bytes.subarray(at + random.below(20))]);
  }
  if (bytes.length > 4 && random() < 0.95) bytes.writeUInt32BE(bytes.length - 4);
  return bytes;
}

const counts = {};
for (let round = 0; round < rounds; round++) {
  const { kind, frame, decode } = samples[round % samples.length];
  const count = (counts[kind] ??= { values: 0, errors: 0 });
  try {
    new Replies((reply) => {
      decode(reply);
      count.values++;
    }).push(damage(frame));
  } catch (error) {
    if (!(error instanceof MillpondError)) throw new Error(`round ${round}, ${kind}`, { cause: error });
    count.errors++;
  }
}
console.log(JSON.stringify({ counts, peakMegabytes: process.resourceUsage().maxRSS >> 10 }));
process.exit(0);
