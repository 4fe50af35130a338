import { type Int64, type Int64Mode, setInt64 } from '../../rows/int64.js';
import type { Row } from '../../rows/types.js';
import { type Code, Format, KINDS } from '../wire/columns.js';
import { type BlockReader, fixedReader, RowReader } from '../wire/row-reader.js';
import { out, protocolError, type Reader, Statement, UNLIMITED } from '../wire/frames.js';
import { type RequestOptions, writeOptions } from './options.js';
import { beginOnRows, NO_SESSION, type Session, type Target } from './rows.js';

const ROWS = 0;
const AGGREGATE = 1;
const PLAN = 2;
const HELD_RESULT = 3;
const RESUME_POINT = 4;

/** Asks for a query to be run in parts, each of which says where the next begins. */
export const FROM_THE_START: Uint8Array = Uint8Array.of(1, 0, 0, 0, 0);
const IN_ONE_GO = new Uint8Array(5);

export interface Query extends RequestOptions {
  text: string;
  limit: number;
  /** With this, the server runs the whole query, sends this many rows, and holds the rest. */
  pageRows?: number | undefined;
  resumeAt?: Uint8Array | undefined;
}

export interface Answer<Rows = Row[]> {
  rows: Rows | Row[];
  /** The size of the rows on the wire. */
  bytes: number;
  held: { total: number; id: Int64 } | undefined;
  resumeAt: Uint8Array | undefined;
}

export function queryRequest(id: number, target: Target, session: Session, query: Query): Buffer {
  beginOnRows(Statement.query, id, target, session, query);
  writeQuery(query);
  return out.frame();
}

/**
 * Queries on containers of one partition, which the server runs with nothing between them. One failure fails all.
 * In a session they use up one id each, from `id` upward.
 */
export function multiQueryRequest(
  id: number,
  partition: number,
  parts: readonly { container: Target; query: Query }[],
  session = NO_SESSION,
): Buffer {
  out.begin(Statement.multiQuery, partition, id).raw(session.client);
  writeOptions(out);
  out.int32(parts.length);
  let nextId = id;
  let last: { query: Query; from: number; to: number } | undefined;
  for (const { container, query } of parts) {
    // Its type and id, the container, the session, the schema's version, the session's two modes, and no options.
    const at = out.extend(38);
    const { view } = out;
    view.setInt32(at, Statement.query, true);
    setInt64(view, at + 4, session === NO_SESSION ? 0 : nextId++);
    setInt64(view, at + 12, container.description.id);
    setInt64(view, at + 20, session.id);
    view.setInt32(at + 28, container.description.version, true);
    view.setUint8(at + 32, session.mode);
    view.setUint8(at + 33, session.commit);
    view.setInt32(at + 34, 0);
    // Most often every container is asked the same.
    if (last !== undefined && isSameQuery(query, last.query)) {
      const to = out.extend(last.to - last.from);
      out.bytes.copyWithin(to, out.start + last.from, out.start + last.to);
    } else {
      const from = out.length;
      writeQuery(query);
      last = { query, from, to: out.length };
    }
  }
  return out.frame();
}

function isSameQuery(a: Query, b: Query): boolean {
  return a.text === b.text && a.limit === b.limit && a.pageRows === b.pageRows && a.resumeAt === b.resumeAt;
}

/** Gives a reader of each query's answer. */
export function readMultiQuery(reply: Reader, count: number): Reader[] {
  if (reply.int32() !== count) throw protocolError('the reply does not answer each of the queries');
  const answers: Reader[] = [];
  while (answers.length < count) answers.push(reply.part(Number(reply.int64())));
  return answers;
}

function writeQuery(query: Query): void {
  out.int64(query.limit === Infinity ? UNLIMITED : query.limit);
  out.int64(query.pageRows ?? UNLIMITED);
  out.raw(query.resumeAt ?? IN_ONE_GO);
  out.string(query.text);
}

function readAggregate(block: Reader, mode: Int64Mode): Row {
  if (block.int64() === 0) return { value: null };
  const code = block.byte() as Code;
  return { value: fixedReader(code, mode)(block.view, block.advance(KINDS[code]?.width ?? 0)) };
}

/** The rows of `explain`. */
function readPlan(block: Reader): Row[] {
  const columns = ['id', 'depth', 'type', 'valueType', 'value', 'statement'].map((name, index) => {
    return { name, type: index < 2 ? 'int32' : 'string', nullable: false } as const;
  });
  return new RowReader(new Format(columns), 'bigint').rows(block, block.int64(), 'the plan');
}

export function readAnswer<Rows>(reply: Reader, readRows: BlockReader<Rows>, mode: Int64Mode): Answer<Rows> {
  const answer: Answer<Rows> = { rows: [], bytes: reply.remaining, held: undefined, resumeAt: undefined };
  for (let left = reply.count(reply.int32(), 5); left > 0; left--) {
    const kind = reply.byte();
    const block = reply.part(reply.int32());
    if (kind === ROWS) answer.rows = readRows(block, block.int64());
    else if (kind === AGGREGATE) answer.rows = [readAggregate(block, mode)];
    else if (kind === PLAN) answer.rows = readPlan(block);
    else if (kind === HELD_RESULT) answer.held = { total: Number(block.int64()), id: block.int64() };
    else if (kind !== RESUME_POINT) throw protocolError(`the answer to a query has a part of unknown kind ${kind}`);
    else if (block.remaining > 0 && block.bytes[block.at] !== 0) answer.resumeAt = block.copy(block.remaining);
  }
  return answer;
}

export function fetchRequest(
  id: number,
  target: Target,
  session: Session,
  result: Int64,
  start: number,
  count: number,
): Buffer {
  beginOnRows(Statement.fetchResult, id, target, session);
  out.int64(result);
  out.int64(start);
  out.int64(count);
  return out.frame();
}

export function readFetched<Rows>(reply: Reader, readRows: BlockReader<Rows>): Rows {
  // Whether the server has let go of the result, and the first row's offset.
  reply.advance(9);
  return readRows(reply, reply.int64());
}

export function closeResultRequest(id: number, target: Target, result: Int64): Buffer {
  out.begin(Statement.closeResult, target.partition, id);
  out.int64(target.description.id);
  writeOptions(out);
  out.int64(result);
  return out.frame();
}
