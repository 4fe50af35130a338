import { codecFor, decode, methodOf } from './decode.js';

/**
 * Sends `value` as the argument of one side's method, and reads those bytes as the result of the other side's.
 * The two may declare different types, as a client and a server of different versions do. `fieldId` is where it lands.
 */
export function cross(from, to, name, value, { protocol = 'binary', int64, fieldId = 0 } = {}) {
  const codec = codecFor({ protocol });
  const call = codec.encode(methodOf(name, from), 1, [value]);
  const reader = codec.newReader();
  reader.open(call, 4, call.length);
  reader.readMessageBegin();
  const [header, body] = [Buffer.from(call.subarray(4, reader.at)), call.subarray(reader.at)];
  let field;
  if (protocol === 'binary') {
    header[3] = 2;
    field = [body.subarray(0, 1), Buffer.of(0, fieldId), body.subarray(3)];
  } else {
    header[1] = (2 << 5) | 1;
    field = [Buffer.of(body[0] & 0xf, fieldId * 2), body.subarray(1)];
  }
  const reply = Buffer.concat([Buffer.alloc(4), header, ...field]);
  reply.writeInt32BE(reply.length - 4);
  const [outcome] = decode(codec, methodOf(name, to, int64), [reply]);
  return outcome;
}
