// Each message of Thrift's SASL handshake is a status byte, a four-byte length and a payload.
import type { Socket } from 'node:net';
import { byDeadline } from '../../../auth/deadline.js';
import { authFailed, type Mechanism } from '../../../auth/mechanism.js';
import { MillpondError, messageOf } from '../../../base/errors.js';
import { quote } from '../../../base/text.js';
import { converse } from '../../../driver/handshake.js';
import type { Framing } from '../../../net/frames.js';

const [START, CONTINUE, REFUSED, ERROR, COMPLETE] = [1, 2, 3, 4, 5];
const HEADER_BYTES = 5;
const LARGEST_PAYLOAD = 1024 * 1024;
const NO_SASL = 'if the server does not use SASL, remove auth; check tls and transport too';

const HANDSHAKE: Framing = {
  headerBytes: HEADER_BYTES,
  lengthAt(bytes, start) {
    const [status, length] = [bytes.readUInt8(start), bytes.readUInt32BE(start + 1)];
    if (status < CONTINUE || status > COMPLETE || length > LARGEST_PAYLOAD) throw new Error('its answer is not SASL');
    return HEADER_BYTES + length;
  },
};

function message(status: number, payload: Buffer): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES, status), payload]);
  bytes.writeUInt32BE(payload.length, 1);
  return bytes;
}

/** Runs the handshake. `secret` is kept out of the error, should the server quote it. */
export async function logIn(
  socket: Socket,
  node: string,
  mechanism: Mechanism,
  deadline: number,
  secret?: string,
): Promise<void> {
  const next = (payload: Buffer): Buffer => message(mechanism.complete ? COMPLETE : CONTINUE, payload);
  const exchange = (bytes: Buffer): Promise<Buffer> =>
    byDeadline(deadline, `${node} did not answer the SASL login in time; ${NO_SASL}`, () =>
      converse(socket, bytes, HANDSHAKE).catch((cause) => {
        const text = `the SASL login to ${node} broke off (${messageOf(cause)}); ${NO_SASL}`;
        throw new MillpondError('CONNECT_FAILED', text, { cause });
      }),
    );
  const start = message(START, Buffer.from(mechanism.name));
  let reply = await exchange(Buffer.concat([start, next(mechanism.initialResponse)]));
  while (reply[0] === CONTINUE) reply = await exchange(next(mechanism.respond(reply.subarray(HEADER_BYTES))));
  if (reply[0] === REFUSED || reply[0] === ERROR) {
    const text = reply.toString('utf8', HEADER_BYTES);
    const advice = /unsupported mechanism|no mechanism/i.test(text) ? 'check auth.type' : mechanism.advice;
    const why = quote(secret === undefined ? text : text.replaceAll(secret, '…'));
    throw authFailed(`${node} refused the SASL ${mechanism.name} login: ${why}; ${advice}`);
  }
  if (!mechanism.complete) throw authFailed(`${node} ended the login before it had proved who it is`);
}

/** A server's first answer is a refusal that only the SASL transport sends. */
export function isSaslRefusal(chunk: Buffer): boolean {
  const isRefusal = chunk[0] === REFUSED || chunk[0] === ERROR;
  return isRefusal && chunk.length > HEADER_BYTES && chunk.readUInt32BE(1) === chunk.length - HEADER_BYTES;
}
