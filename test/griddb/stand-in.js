// A node that passes GridDB's frames on to another, and may watch, change, answer or swallow each of them.
import { FRAMING, HEADER_BYTES } from '../../build/griddb/wire/frames.js';
import { Frames } from '../../build/net/frames.js';
import { startProxy } from '../support/proxy.js';

const NAMES = {
  100: 'connect',
  101: 'disconnect',
  102: 'login',
  104: 'address',
  107: 'create',
  112: 'closeSession',
  118: 'commit',
  119: 'abort',
  120: 'get',
  121: 'query',
  124: 'put',
  125: 'put',
  127: 'remove',
  140: 'describe',
  143: 'names',
  144: 'drop',
  147: 'multiQuery',
  148: 'multiGet',
  150: 'closeResult',
  151: 'fetch',
  400: 'sql',
  401: 'sqlCancel',
};
const SQL_OPERATIONS = { 1: 'sqlPrepare', 2: 'sqlQuery', 3: 'sqlUpdate', 5: 'sqlFetch', 6: 'sqlClose' };

/** Of a request or a reply. */
export const typeOf = (frame) => NAMES[frame.readInt32LE(HEADER_BYTES)];
/** Of a request. */
export const statementOf = (frame) => (typeOf(frame) === 'sql' ? SQL_OPERATIONS[frame[53]] : typeOf(frame));
/** A request has its partition before its id. */
const idAt = (frame, at) => frame.subarray(at, at + (typeOf(frame) === 'connect' ? 4 : 8));

/** A listener for a socket's data that calls `onFrame` with each whole frame. */
export function framesTo(onFrame) {
  // Frames are kept and passed on, so their memory must not be used again.
  const frames = new Frames({ ...FRAMING, decodedAtOnce: false }, (bytes, start, end) =>
    onFrame(bytes.subarray(start, end)),
  );
  return (chunk) => frames.push(chunk);
}

export function int32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32LE(value);
  return bytes;
}

/** The frame that answers a request. `outcome` is the status byte and what follows it. */
export function replyTo(request, outcome) {
  const body = Buffer.concat([request.subarray(20, 24), idAt(request, 28), outcome]);
  return Buffer.concat([request.subarray(0, 16), int32(body.length), body]);
}

/** The outcome of a failure: status 1 is the statement's, 2 the node's, and 3 a refusal. */
export const failure = (status, code) => Buffer.concat([Buffer.of(status), int32(1), int32(code), Buffer.alloc(20)]);

/**
 * Each request becomes an exchange, `{ statement, partition, bytes, pair, forward(), answer(outcome) }`, which is
 * forwarded unless `onRequest` returns true. Its `onOutcome`, which is `answer` at first, gets what comes back.
 */
export async function startStandIn(targetPort) {
  const standIn = await startProxy(targetPort);
  standIn.exchanges = [];
  standIn.count = (statement) => standIn.exchanges.filter((one) => one.statement === statement).length;
  /** Resolves with the next exchange of that kind, once `handle` has had it in place of forwarding. */
  standIn.intercept = (statement, handle = () => {}) =>
    new Promise((resolve) => {
      standIn.onRequest = (exchange) => {
        if (exchange.statement !== statement) return false;
        standIn.onRequest = undefined;
        handle(exchange);
        resolve(exchange);
        return true;
      };
    });
  standIn.onConnection = (pair) => {
    const { up, down } = pair;
    const open = new Map();
    const keyOf = (frame, at) => typeOf(frame) + idAt(frame, at).toString('hex');
    pair.up = framesTo((bytes) => {
      const exchange = {
        statement: statementOf(bytes),
        partition: bytes.readInt32LE(24),
        bytes,
        pair,
        forward: () => up(exchange.bytes),
        answer: (outcome) => down(replyTo(bytes, outcome)),
        onOutcome: (outcome) => exchange.answer(outcome),
      };
      open.set(keyOf(bytes, 28), exchange);
      standIn.exchanges.push(exchange);
      if (!standIn.onRequest?.(exchange)) exchange.forward();
    });
    pair.down = framesTo((bytes) => open.get(keyOf(bytes, 24)).onOutcome(bytes.subarray(24 + idAt(bytes, 24).length)));
  };
  return standIn;
}

/** For `intercept`: the server runs the request, and the connection is reset in place of the reply. */
export function loseReply(exchange) {
  exchange.onOutcome = () => exchange.pair.client.resetAndDestroy();
  exchange.forward();
}
