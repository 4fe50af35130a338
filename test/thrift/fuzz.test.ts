import { PassThrough } from 'node:stream';
import { expect, it } from 'vitest';
import { MillpondError } from '../../src/base/errors.js';
import { DeclaredException } from '../../src/driver/outcome.js';
import { Connection } from '../../src/thrift/connection/connection.js';
import { loadThrift } from '../../src/thrift/index.js';
import { seeded } from '../support/random.js';
import { samples } from './arbitrary.js';
import { codecFor, methodOf } from './decode.js';
import { open, proxyTo, serve, WIRES } from './rig.js';
import { Lab } from './servers.js';
import { here } from './toolchain.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 3000);
const NASTY = [[0], [0x7f], [0x80], [0xff], [0x0c], [0x0f], [0x7f, 0xff, 0xff, 0xff], [0xff, 0xff, 0xff, 0xff, 0x07]];

/** What a real server sends, with the method and id of each reply. */
async function recordReplies(wire, module) {
  const proxy = await proxyTo(await serve(wire));
  let chunks = [];
  proxy.onConnection = ({ server }) => server.on('data', (chunk) => chunks.push(chunk));
  const { lab } = await open(proxy, wire);
  const calls = [['refuse', 0], ['refuse', 1], ['getItems', 3], ...samples(20).map((value) => ['mirror', value])];
  const replies = [];
  for (const [name, argument] of calls) {
    chunks = [];
    await lab[name](argument).catch(() => {});
    replies.push({ method: methodOf(name, module), id: replies.length + 1, bytes: Buffer.concat(chunks) });
  }
  return replies;
}

function mutate(original, random, framed) {
  let bytes = Buffer.from(original);
  for (let edits = 1 + random.below(3); edits > 0; edits--) {
    const [at, other] = [random.below(bytes.length), random.below(bytes.length)];
    const kind = random.below(4);
    if (kind === 0) bytes[at] ^= 1 << random.below(8);
    else if (kind === 1) Buffer.from(random.pick(NASTY)).copy(bytes, at);
    else if (kind === 2) bytes = Buffer.concat([bytes.subarray(0, at + 1), bytes.subarray(other)]);
    else bytes = bytes.subarray(0, at + 1);
  }
  // Most frames get their true length back, or the decoder behind them would seldom be reached.
  if (framed && bytes.length >= 4 && random() < 0.9) bytes.writeInt32BE(bytes.length - 4);
  return bytes;
}

/** Feeds a reply to a connection in two pieces, closes it, and gives the one outcome of its call. */
function outcomeOf(shared, { method, id }, bytes, cut) {
  const socket = Object.assign(new PassThrough(), { write: () => true });
  const connection = new Connection(socket, shared.codec.transport(), { node: 'a:1', evict() {}, retire() {} }, shared);
  const outcome = connection.send({ call: { hold() {}, onCancel() {} }, method, id, bytes: Buffer.alloc(5) });
  for (const piece of [bytes.subarray(0, cut), bytes.subarray(cut)]) socket.emit('data', piece);
  socket.emit('close');
  return outcome.then(
    () => 'value',
    (error) => (error instanceof DeclaredException ? 'value' : error instanceof MillpondError ? error.code : error),
  );
}

const MODULES = { compiled: Lab, loaded: (await loadThrift(here('idl/lab.thrift'))).Lab };

it.each(WIRES.flatMap((wire) => Object.keys(MODULES).map((kind) => ({ ...wire, kind }))))(
  'ends each mutated reply in a value or a coded error: $transport, $protocol, $kind',
  async ({ kind, ...wire }) => {
    const replies = await recordReplies(wire, MODULES[kind]);
    const shared = { codec: codecFor(wire), hint: new Error('hint') };
    for (const reply of replies.slice(1)) expect(await outcomeOf(shared, reply, reply.bytes, 5)).toBe('value');
    const random = seeded(8);
    const seen = new Set();
    let mostMicros = 0;
    let mostBytes = 0;
    for (let run = 0; run < RUNS; run++) {
      const reply = random.pick(replies);
      const bytes = mutate(reply.bytes, random, wire.transport === 'framed');
      const [cpu, memory] = [process.cpuUsage(), process.memoryUsage()];
      seen.add(await outcomeOf(shared, reply, bytes, random.below(bytes.length)));
      const { heapUsed, arrayBuffers } = process.memoryUsage();
      mostMicros = Math.max(mostMicros, process.cpuUsage(cpu).user);
      mostBytes = Math.max(mostBytes, heapUsed - memory.heapUsed, arrayBuffers - memory.arrayBuffers);
      // Destroyed streams wait for a turn of the event loop.
      if (run % 500 === 0) await new Promise(setImmediate);
    }
    expect(seen).toEqual(new Set(['value', 'PROTOCOL_ERROR', 'INVALID_VALUE', 'CONNECTION_LOST', 'SERVER_ERROR']));
    expect(mostMicros).toBeLessThan(1e6);
    expect(mostBytes).toBeLessThan(8e6);
  },
  300_000,
);
