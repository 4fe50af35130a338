import { inspect } from 'node:util';
import { hasCode, MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { getInt64, type Int64, type Int64Mode, int64Reader } from '../../rows/int64.js';
import { type FieldReader, rowMaker } from '../../rows/row-maker.js';
import type { Page } from '../../rows/stream.js';
import { timestampOf } from '../../rows/timestamps.js';
import type { Row } from '../../rows/types.js';
import { Code, type Field, type Format, KINDS } from './columns.js';
import { protocolError, Reader } from './frames.js';

/** Reads `count` rows, which begin where the reader is. */
export type BlockReader<Rows = Row[]> = (reply: Reader, count: Int64) => Rows;

/** A large page is decoded this much at a time, so that its rows can die young. */
const SLICE_BYTES = 128 * 1024;

type FixedReader = (view: DataView, at: number) => unknown;

export function fixedReader(code: Code, mode: Int64Mode): FixedReader {
  switch (code) {
    case Code.bool:
      return (view, at) => view.getUint8(at) !== 0;
    case Code.int8:
      return (view, at) => view.getInt8(at);
    case Code.int16:
      return (view, at) => view.getInt16(at, true);
    case Code.int32:
      return (view, at) => view.getInt32(at, true);
    case Code.int64:
      return int64Reader(mode);
    case Code.float:
      return (view, at) => view.getFloat32(at, true);
    case Code.double:
      return (view, at) => view.getFloat64(at, true);
    case Code.millis:
      return (view, at) => timestampOf(getInt64(view, at), 3);
    case Code.micros:
      return (view, at) => timestampOf(getInt64(view, at), 6);
    case Code.nanos:
      return (view, at) => timestampOf(view.getBigInt64(at, true) * 250n + BigInt(view.getUint8(at + 8)), 9);
    default:
      throw protocolError(`the reply has a value of type number ${code} where none can be`);
  }
}

function readText(reply: Reader, size: number): string {
  const text = reply.utf8(size);
  if (text === undefined) throw new MillpondError('INVALID_VALUE', 'the stored text is not UTF-8');
  return text;
}

/** Reads one value of the variable part, whose size has been read. */
function variableReader({ code, isArray, width }: Field, mode: Int64Mode): (reply: Reader, size: number) => unknown {
  if (!isArray) return code === Code.string ? readText : (reply, size) => reply.keep(size);
  const read = code === Code.string ? undefined : fixedReader(code, mode);
  return (reply, size) => {
    const end = reply.at + size;
    const items: unknown[] = [];
    for (let left = size === 0 ? 0 : reply.count(reply.size(), width || 1); left > 0; left--) {
      items.push(read === undefined ? readText(reply, reply.size()) : read(reply.view, reply.advance(width)));
    }
    if (reply.at !== end) throw protocolError('an array in the reply does not fill its stated size');
    return items;
  };
}

/** A cell that begins with its type number. What does not fit in the eight bytes after it is in the variable part. */
function readAny(reply: Reader, at: number, mode: Int64Mode): unknown {
  const code = reply.bytes[at] as Code;
  if (code === Code.any) return null;
  if (code === Code.string) return readText(reply, reply.size());
  if (code === Code.binary) return reply.keep(reply.size());
  return fixedReader(code, mode)(reply.view, code === Code.nanos ? reply.advance(KINDS[code]?.width ?? 0) : at + 1);
}

/** `at` is the row's fixed part; the reader itself moves through the variable part. */
function fieldReader(format: Format, index: number, mode: Int64Mode): FieldReader<Reader> {
  const field = format.fields[index] as Field;
  const { offset } = field;
  const nullByte = format.nullsOffset + (index >> 3);
  const nullBit = 1 << (index & 7);
  if (field.code === Code.any) return (reply, at) => readAny(reply, at + offset, mode);
  if (offset >= 0) {
    const read = fixedReader(field.code, mode);
    return ({ bytes, view }, at) => ((bytes[at + nullByte] as number) & nullBit ? null : read(view, at + offset));
  }
  const read = variableReader(field, mode);
  return (reply, at) => {
    const size = reply.size();
    if (!((reply.bytes[at + nullByte] as number) & nullBit)) return read(reply, size);
    reply.advance(size);
    return null;
  };
}

export interface RowReaderOptions {
  /** Collections put a row id before each row. */
  readonly hasRowIds?: boolean;
  readonly keyCount?: number;
}

/** Decodes blocks of rows: every row's fixed part, then every row's variable part. `subject` is what errors name. */
export class RowReader {
  readonly #format: Format;
  readonly #keyCount: number;
  readonly #skip: number;
  readonly #stride: number;
  readonly #readers: FieldReader<Reader>[];
  readonly #makeRow: (reply: Reader, at: number) => Row;

  constructor(format: Format, mode: Int64Mode, { hasRowIds = false, keyCount = 0 }: RowReaderOptions = {}) {
    this.#format = format;
    this.#keyCount = keyCount;
    this.#skip = hasRowIds ? 8 : 0;
    this.#stride = this.#skip + format.fixedBytes;
    this.#readers = format.fields.map((_, index) => fieldReader(format, index, mode));
    this.#makeRow = rowMaker(
      format.fields.map(({ column }) => column.name),
      this.#readers,
    );
  }

  rows(reply: Reader, claimed: Int64, subject: string): Row[] {
    const count = reply.count(claimed, this.#stride);
    return this.#decode(reply, reply.advance(count * this.#stride), count, subject);
  }

  /** For a block that takes up the rest of the reader. */
  page(reply: Reader, claimed: Int64, subject: string): Page<Row> {
    if (reply.remaining <= 2 * SLICE_BYTES) return this.rows(reply, claimed, subject);
    const count = reply.count(claimed, this.#stride);
    return this.#slices(new Reader(reply.keep(reply.remaining)), count, subject);
  }

  *#slices(block: Reader, count: number, subject: string): Generator<Row[]> {
    const most = Math.ceil((count * SLICE_BYTES) / block.remaining);
    const start = block.advance(count * this.#stride);
    for (let done = 0; done < count; done += most) {
      yield this.#decode(block, start + done * this.#stride, Math.min(most, count - done), subject);
    }
  }

  #decode(reply: Reader, start: number, count: number, subject: string): Row[] {
    const [makeRow, stride, { variableCount }] = [this.#makeRow, this.#stride, this.#format];
    const rows: Row[] = [];
    let at = start + this.#skip;
    let variableAt = reply.at;
    try {
      for (; rows.length < count; at += stride) {
        // Variable parts follow one another, so their offsets are not needed. Each begins with its count of cells, or in SQL with 0.
        const cells = variableCount > 0 ? reply.size() : 0;
        if (cells !== variableCount && cells !== 0) throw protocolError('a row in the reply has the wrong columns');
        variableAt = reply.at;
        rows.push(makeRow(reply, at));
      }
    } catch (error) {
      if (!hasCode(error, 'INVALID_VALUE')) throw error;
      throw this.#unreadable(new Reader(reply.bytes, variableAt, reply.end), at, subject, error);
    }
    return rows;
  }

  /** Reads a row again, cell by cell, to say which of them cannot be read. */
  #unreadable(reply: Reader, at: number, subject: string, cause: MillpondError): MillpondError {
    const key: Row = Object.create(null);
    for (const [index, { column }] of this.#format.fields.entries()) {
      const [read, cellAt] = [this.#readers[index] as FieldReader<Reader>, reply.at];
      try {
        const value = read(reply, at);
        if (index < this.#keyCount) key[column.name] = value;
      } catch {
        // Bytes say which row it is where text cannot.
        reply.at = cellAt;
        if (index < this.#keyCount && column.type === 'string') key[column.name] = reply.copy(reply.size());
        const row = this.#keyCount === 0 ? 'a row' : `the row ${inspect({ ...key }, { breakLength: Infinity })}`;
        const message = `${subject}: column ${quote(column.name)} of ${row} cannot be read: ${cause.message}`;
        return new MillpondError('INVALID_VALUE', message, { cause });
      }
    }
    return cause;
  }
}
