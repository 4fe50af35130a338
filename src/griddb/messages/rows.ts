import type { Int64 } from '../../rows/int64.js';
import type { Row } from '../../rows/types.js';
import type { BlockReader } from '../wire/row-reader.js';
import type { RowBlock } from '../wire/row-writer.js';
import { out, type Reader, type RequestBytes, Statement, type Writer } from '../wire/frames.js';
import { type RequestOptions, writeOptions } from './options.js';

/** The container that a statement is about. */
export interface Target {
  readonly partition: number;
  readonly description: { readonly id: Int64; readonly version: number };
}

export enum SessionMode {
  none = 0,
  create = 1,
  existing = 2,
}

export enum CommitMode {
  auto = 0,
  begin = 1,
  continue = 2,
}

/** Within a session the server skips a write whose id is not above the last that it ran. */
export interface Session {
  /** The 16 bytes that name the client. */
  readonly client: Uint8Array;
  readonly id: number;
  /** Of its transactions. The server's default is 300. */
  readonly timeoutSeconds?: number | undefined;
  /** Where the statement ids of its next transaction begin, if it has had one. */
  nextId?: number;
  mode: SessionMode;
  commit: CommitMode;
}

export const NO_SESSION: Session = {
  client: new Uint8Array(16),
  id: 0,
  mode: SessionMode.none,
  commit: CommitMode.auto,
};

function beginOnSession(statement: Statement, id: number, target: Target, session: Session): void {
  out.begin(statement, target.partition, id);
  out.int64(target.description.id);
  out.int64(session.id);
  out.raw(session.client);
}

/** The start of every statement that carries rows, keys or a query. */
export function beginOnRows(
  statement: Statement,
  id: number,
  target: Target,
  session: Session,
  options?: RequestOptions,
): Writer {
  beginOnSession(statement, id, target, session);
  out.int32(target.description.version);
  out.byte(session.mode);
  out.byte(session.commit);
  writeOptions(out, options);
  return out;
}

/** Puts rows, or gets or removes one by its key. Several rows use up one id each, from `id` upward. */
export function rowsRequest(
  statement: Statement.putRow | Statement.getRow | Statement.removeRow,
  id: number,
  target: Target,
  session: Session,
  { count, fixed, variable }: RowBlock,
  options?: RequestOptions,
): RequestBytes {
  beginOnRows(count > 1 ? Statement.putRows : statement, id, target, session, options);
  if (count > 1) out.int64(count);
  out.raw(fixed);
  return out.frameWith(variable);
}

/** The answer to a get. */
export function readRow(reply: Reader, readRows: BlockReader): Row | undefined {
  return reply.byte() === 0 ? undefined : readRows(reply, 1)[0];
}

/** Closing a session aborts its transaction. */
export function sessionRequest(
  statement: Statement.closeSession | Statement.commit | Statement.abort,
  id: number,
  target: Target,
  session: Session,
): Buffer {
  beginOnSession(statement, id, target, session);
  writeOptions(out);
  return out.frame();
}
