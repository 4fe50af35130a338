import { createHash } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { authFailed, type Mechanism, type SecurityLayer } from '../../auth/mechanism.js';
import { messageOf } from '../../base/errors.js';
import { type SaslReply, sasl } from '../messages/negotiation.js';
import { takeStep } from './step.js';

/** Wrapped bytes follow their length. */
const LENGTH_BYTES = 4;
/** The bindings use the hash of the certificate's signature (RFC 5929), which their length gives away. */
const HASH_BY_LENGTH: Record<number, string> = { 28: 'sha224', 48: 'sha384', 64: 'sha512' };

/** Carries a mechanism's messages, and gives the server's last. */
export async function logIn(stream: Duplex, node: string, mechanism: Mechanism): Promise<SaslReply> {
  let reply = await takeStep(stream, node, sasl(mechanism.initialResponse, mechanism.name));
  while (reply.challenge !== undefined) reply = await takeStep(stream, node, sasl(mechanism.respond(reply.challenge)));
  if (!mechanism.complete) throw authFailed(`${node} ended the login before it had proved who it is`);
  return reply;
}

/**
 * Ties the Kerberos login to the TLS that carried it: the server vouches for its certificate, which nobody in between
 * could do. Gives the server's nonce, wrapped, which shows it that our login is no replay.
 */
export function bindChannel(
  node: string,
  { bindings, nonce }: SaslReply,
  layer: SecurityLayer | undefined,
  certificate: Buffer,
): Buffer {
  const refuse = (why: string): never => {
    throw authFailed(`${node} ${why}, so TLS may end somewhere else: look for a proxy that opens TLS on the way`);
  };
  if (bindings === undefined || layer === undefined) return refuse('sent no channel bindings');
  let vouched: Buffer;
  try {
    vouched = layer.unwrap(bindings.subarray(LENGTH_BYTES));
  } catch (error) {
    return refuse(`sent channel bindings that cannot be read (${messageOf(error)})`);
  }
  const seen = createHash(HASH_BY_LENGTH[vouched.length] ?? 'sha256').update(certificate);
  if (!vouched.equals(seen.digest())) refuse('sent channel bindings that do not match its certificate');
  if (nonce === undefined) throw authFailed(`${node} sent no nonce after Kerberos`);
  const token = layer.wrap(nonce);
  const wrapped = Buffer.concat([Buffer.alloc(LENGTH_BYTES), token]);
  wrapped.writeUInt32BE(token.length);
  return wrapped;
}
