// thriftrw is only a codec, for the binary protocol. This gives it a framed socket, with one call at a time.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { connect } from 'node:net';

const { Thrift } = createRequire(import.meta.url)('thriftrw');

function orThrow({ err, ...result }) {
  if (err) throw err;
  return result;
}

/** Gives the function that calls `method` on a new connection. */
export async function thriftrwCaller(idl, host, port, method) {
  const declared = new Thrift({ source: readFileSync(idl, 'utf8'), strict: false }).Lab[method];
  const { argumentsMessageRW: request, resultMessageRW: reply } = declared;
  const socket = connect({ host, port, noDelay: true });
  await once(socket, 'connect');
  let [chunks, received, answer] = [[], 0, undefined];
  socket.on('data', (chunk) => {
    chunks.push(chunk);
    received += chunk.length;
    if (received < 4 + chunks[0].readInt32BE()) return;
    const frame = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    [chunks, received] = [[], 0];
    answer(orThrow(reply.readFrom(frame, 4)).value.body.success);
  });
  return (args) => {
    const body = Object.fromEntries(declared.args.fields.map(({ name }, index) => [name, args[index]]));
    const message = new declared.ArgumentsMessage({ version: 1, id: 1, body });
    const { length } = orThrow(request.byteLength(message));
    const frame = Buffer.allocUnsafe(4 + length);
    frame.writeInt32BE(length);
    orThrow(request.writeInto(message, frame, 4));
    socket.write(frame);
    return new Promise((resolve) => (answer = resolve));
  };
}
