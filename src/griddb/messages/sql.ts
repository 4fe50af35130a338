import type { Column } from '../../rows/columns.js';
import type { Int64Mode } from '../../rows/int64.js';
import type { Page } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import { ANY_BYTES, Code, Format, KINDS } from '../wire/columns.js';
import { out, protocolError, type Reader, Statement, Writer } from '../wire/frames.js';
import { RowReader } from '../wire/row-reader.js';
import { setFixed } from '../wire/row-writer.js';
import { writeOptions } from './options.js';

export enum SqlOperation {
  prepare = 1,
  /** Refuses a write, without running it. */
  query = 2,
  update = 3,
  fetch = 5,
  close = 6,
}

const MOST_SHAPES = 1000;
const NEW_QUERY = 1;
const KNOWN_QUERY = 2;
const WITH_FEATURES = { features: true };

/** SQL, and the type and value of each of its parameters. */
export interface SqlStatement {
  readonly text: string;
  readonly codes: readonly Code[];
  readonly cells: readonly (Cell | null)[];
}

/** What the server knows a statement by, from when it is first sent until it is closed. */
export interface QueryId {
  readonly client: Uint8Array;
  readonly number: number;
}

export interface SqlRequest {
  readonly operation: SqlOperation;
  readonly query: QueryId;
  /** For a new query. */
  readonly text?: string | undefined;
  readonly parameters?: SqlStatement | undefined;
  /** The number of an earlier query, to be closed on the way. */
  readonly closes?: number | undefined;
}

export interface SqlReply {
  readonly changed: number;
  readonly rows: Page<Row>;
  /** The names and types of the rows' columns. */
  readonly format: Format | undefined;
  readonly hasMore: boolean;
}

const variable = new Writer();

/** One row of "any" cells: an offset into the variable part, null bits that the server ignores, then the cells. */
function writeRow({ codes, cells }: SqlStatement): void {
  const cellsOffset = 8 + ((codes.length + 7) >> 3);
  const start = out.extend(cellsOffset + codes.length * ANY_BYTES);
  const { bytes, view } = out;
  bytes.fill(0, start, out.end);
  variable.rewind();
  variable.size(codes.length);
  for (let index = 0, at = start + cellsOffset; index < codes.length; index++, at += ANY_BYTES) {
    const [code, cell] = [codes[index] as Code, cells[index] ?? null];
    bytes[at] = cell === null ? Code.any : code;
    if (cell === null) continue;
    if (code === Code.string) variable.sizedString(cell as string);
    else if (code === Code.binary) {
      variable.size((cell as Uint8Array).length);
      variable.raw(cell as Uint8Array);
    } else if (code === Code.nanos) {
      const place = variable.extend(ANY_BYTES);
      setFixed(variable.view, place, code, cell);
    } else setFixed(view, at + 1, code, cell);
  }
  out.raw(variable.finish());
}

/** A table of one row: the count, a block with the schema, and a block with a base for offsets and the row. */
function writeParameters(statement: SqlStatement): void {
  const { codes } = statement;
  out.int64(1);
  out.block(() => {
    out.int32(codes.length);
    // Each column has no name, the type "any" and no flags. Then come the key, which is empty, and empty labels.
    for (const _ of codes) {
      out.string('');
      out.int16(Code.any);
    }
    out.int16(0);
    for (const _ of codes) out.string('');
  });
  out.block(() => {
    out.int64(0);
    writeRow(statement);
  });
}

export function sqlRequest(id: number, partition: number, request: SqlRequest): Buffer {
  const { operation, query, text, parameters, closes = 0 } = request;
  out.begin(Statement.sql, partition, id).raw(query.client);
  out.byte(text === undefined ? KNOWN_QUERY : NEW_QUERY);
  out.int32(operation);
  out.int64(query.number);
  out.int64(closes);
  // It is in no transaction, and is no retry.
  out.int16(0);
  out.byte(parameters === undefined ? 0 : 1);
  if (parameters !== undefined) writeParameters(parameters);
  writeOptions(out, WITH_FEATURES);
  out.int32(text === undefined ? 0 : 1);
  if (text !== undefined) out.string(text);
  return out.frame();
}

/** `id` is that of the request to stop, which then fails. This one gets no reply. */
export function cancelRequest(id: number, partition: number, query: QueryId): Buffer {
  out.begin(Statement.cancelSql, partition, id).raw(query.client);
  out.int64(query.number);
  return out.frame();
}

interface Shape {
  readonly format: Format;
  readonly reader: RowReader;
}

const shapes = new Map<string, Shape>();

/** An expression has no label, and a join may repeat one, but each column needs a property of its own. */
function distinctNames(labels: readonly string[]): string[] {
  const taken = new Set(labels);
  return labels.map((label, index) => {
    if (label !== '' && labels.indexOf(label) === index) return label;
    let name = label === '' ? `column${index + 1}` : label;
    for (let count = 2, base = name; taken.has(name); count++) name = `${base}_${count}`;
    taken.add(name);
    return name;
  });
}

/** For each column an empty name, a type and flags; an empty key; then each column's label. */
function readShape(schema: Reader, mode: Int64Mode): Shape {
  const codes = Array.from({ length: schema.count(schema.int32(), 10) }, () => {
    schema.advance(schema.int32());
    return schema.bytes[schema.advance(2)] as Code;
  });
  schema.advance(2 * schema.int16());
  const columns = distinctNames(codes.map(() => schema.string())).map((name, index): Column => {
    const code = codes[index] as Code;
    const kind = KINDS[code === Code.any ? Code.string : code];
    if (kind === undefined) throw protocolError(`the reply has a column of type number ${code}`);
    return { name, type: kind.type, nullable: true, ...(kind.precision && { precision: kind.precision }) };
  });
  if (columns.length === 0) throw protocolError('the reply has rows without columns');
  const format = new Format(columns, codes);
  return { format, reader: new RowReader(format, mode) };
}

function shapeOf(schema: Reader, mode: Int64Mode): Shape {
  const signature = mode + schema.bytes.toString('latin1', schema.at, schema.end);
  let shape = shapes.get(signature);
  if (shape === undefined) {
    if (shapes.size >= MOST_SHAPES) shapes.clear();
    shapes.set(signature, (shape = readShape(schema, mode)));
  }
  return shape;
}

/** Two flags about transactions, a count of results, and the one result: rows changed, parameters, and any rows. */
export function readSqlReply(reply: Reader, mode: Int64Mode): SqlReply {
  reply.advance(2);
  if (reply.int32() === 0) return { changed: 0, rows: [], format: undefined, hasMore: false };
  const changed = Math.max(0, reply.int32());
  reply.advance(4);
  if (reply.byte() === 0) return { changed, rows: [], format: undefined, hasMore: false };
  const [hasMore, count] = [reply.byte() !== 0, reply.int32()];
  const { format, reader } = shapeOf(reply.part(reply.int32()), mode);
  const block = reply.part(reply.int32());
  if (count === 0) return { changed, rows: [], format, hasMore };
  // A base for the offsets, which are not needed.
  block.advance(8);
  return { changed, rows: reader.page(block, count, "the query's result"), format, hasMore };
}
