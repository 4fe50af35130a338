import type { Int64, Int64Mode } from '../../rows/int64.js';
import type { Row } from '../../rows/types.js';
import { type Code, Format, KINDS } from '../wire/columns.js';
import { type BlockReader, blockReader, fixedReader } from '../wire/row-reader.js';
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

export interface Answer {
  rows: Row[];
  held?: { total: number; id: Int64 };
  resumeAt?: Uint8Array;
}

export function queryRequest(id: number, target: Target, session: Session, query: Query): Buffer {
  beginOnRows(Statement.query, id, target, session, query);
  out.int64(query.limit === Infinity ? UNLIMITED : query.limit);
  out.int64(query.pageRows ?? UNLIMITED);
  out.raw(query.resumeAt ?? IN_ONE_GO);
  out.string(query.text);
  return out.frame();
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
  return blockReader(new Format(columns), false, 'bigint')(block, block.int64());
}

export function readAnswer(reply: Reader, readRows: BlockReader, mode: Int64Mode): Answer {
  const answer: Answer = { rows: [] };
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

export function fetchRequest(id: number, target: Target, result: Int64, start: number, count: number): Buffer {
  beginOnRows(Statement.fetchResult, id, target, NO_SESSION);
  out.int64(result);
  out.int64(start);
  out.int64(count);
  return out.frame();
}

export function readFetched(reply: Reader, readRows: BlockReader): Row[] {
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
