import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import type { ConnectionOptions, TLSSocket } from 'node:tls';
import { MillpondError, messageOf } from '../../base/errors.js';
import { nextTurn } from '../../base/time.js';
import { tlsFlight } from '../messages/negotiation.js';
import { takeStep } from './step.js';

/** A server shows such a certificate for a moment after it starts, until the master has signed its own. */
const NOT_YET_SIGNED = 'DEPTH_ZERO_SELF_SIGNED_CERT';
/** Turns of the event loop that Node's TLS gets to answer a flight. It needs one or two. */
const PATIENCE_TURNS = 20;

/** A finished handshake, whose keys may now be used or thrown away. */
export interface Tunnel {
  /** The server's, in DER. */
  readonly certificate: Buffer;
  /** Carries all further bytes of the socket through TLS. Call it before the socket can be read again. */
  encrypt(): TLSSocket;
  discard(): void;
}

/** Runs a TLS handshake whose flights travel inside negotiation messages. */
export async function shakeHands(socket: Socket, node: string, options: ConnectionOptions): Promise<Tunnel> {
  const flight: Buffer[] = [];
  let send = (chunk: Buffer, done: (error?: Error | null) => void): unknown => done(void flight.push(chunk));
  const carrier = new Duplex({ read() {}, write: (chunk, _, done) => send(chunk, done) });
  const secure = (await import('node:tls')).connect({ ...options, socket: carrier });
  let isSecure = false;
  let failure: unknown;
  secure.once('secureConnect', () => (isSecure = true)).on('error', (error) => (failure ??= error));
  try {
    for (;;) {
      // A flight is several writes, and the server would answer each part of one that was split.
      for (let turn = 0, seen = -1; seen < flight.length || (seen === 0 && !isSecure && !failure); turn++) {
        if (turn === PATIENCE_TURNS) throw new Error('the TLS handshake stalled');
        seen = flight.length;
        await new Promise<void>(nextTurn);
      }
      if (failure !== undefined) throw refused(secure, node, options, failure);
      if (isSecure) break;
      const answer = await takeStep(socket, node, tlsFlight(Buffer.concat(flight.splice(0))));
      if (answer === undefined || answer.length === 0) throw new Error('the TLS handshake stalled');
      carrier.push(answer);
    }
  } catch (error) {
    secure.destroy();
    throw error;
  }
  // TLS 1.3 ends on our flight, which gets no reply.
  if (flight.length > 0) socket.write(tlsFlight(Buffer.concat(flight.splice(0))).bytes);
  return {
    certificate: secure.getPeerCertificate().raw ?? Buffer.alloc(0),
    discard: () => void secure.destroy(),
    encrypt() {
      send = (chunk, done) => socket.write(chunk, done);
      socket.on('data', (chunk) => carrier.push(Buffer.from(chunk))).on('end', () => carrier.push(null));
      socket.on('close', () => secure.destroy(socket.errored ?? undefined));
      if (socket.destroyed) secure.destroy();
      return secure.on('close', () => socket.destroy());
    },
  };
}

function refused(secure: TLSSocket, node: string, { ca }: ConnectionOptions, cause: unknown): unknown {
  if ((cause as NodeJS.ErrnoException).code === 'ERR_SSL_UNSUPPORTED_PROTOCOL') {
    const needs = 'millpond needs Kudu 1.11 or later, with TLS 1.2';
    const message = `${node} offers only a TLS version older than 1.2, as old Kudu builds do; ${needs}`;
    return new MillpondError('CONNECT_FAILED', message, { cause, permanent: true });
  }
  if (!secure.authorizationError) return cause;
  const cure = "set tls.caFile to the cluster's CA, or tls: { rejectUnauthorized: false } for encryption alone";
  return new MillpondError('AUTH_FAILED', `the certificate of ${node} is not trusted: ${messageOf(cause)}; ${cure}`, {
    cause,
    permanent: ca === undefined || String(secure.authorizationError) !== NOT_YET_SIGNED,
  });
}
