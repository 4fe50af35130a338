import { MillpondError } from '../../base/errors.js';
import type { Int64 } from '../../rows/int64.js';
import { out, type Reader, Statement } from '../wire/frames.js';
import { writeOptions } from './options.js';

/** Each port has a version of its own, and refuses the other's. */
export enum Protocol {
  noSql = 15,
  sql = -9,
}

export interface Login {
  readonly clusterName: string;
  readonly database: string;
  readonly username: string;
  /** SHA-256 in hex. It is all that logging in takes, so it is as secret as the password. */
  readonly passwordHash: string;
}

/** The first request on a connection. Repeated, it is the cheapest check: the server's I/O thread answers it. */
export function connectRequest(id: number, protocol: Protocol): Buffer {
  out.begin(Statement.connect, 0, id);
  out.int32(protocol);
  // Two flags: plain text is accepted, and GridDB's own switch to TLS is not.
  out.int32(2);
  out.byte(1);
  out.byte(0);
  return out.frame();
}

export function readConnect(reply: Reader): void {
  if (reply.byte() === 0) return;
  const message = 'the server asks for a challenge login, which millpond does not support';
  throw new MillpondError('AUTH_FAILED', message, { permanent: true });
}

export function loginRequest(id: number, { clusterName, database, username, passwordHash }: Login): Buffer {
  writeOptions(out.begin(Statement.login, 0, id), { database });
  out.string(username);
  out.string(passwordHash);
  // No statement time-out, and immediate consistency: only owners are read.
  out.int32(-1);
  out.byte(1);
  out.string(clusterName);
  out.byte(0);
  return out.frame();
}

/** Gives the database's id. */
export function readLogin(reply: Reader): Int64 {
  reply.advance(1);
  return reply.int64();
}

/** It gets no reply. */
export function disconnectRequest(id: number): Buffer {
  writeOptions(out.begin(Statement.disconnect, 0, id));
  return out.frame();
}
