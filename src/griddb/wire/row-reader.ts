import { getInt64, type Int64, type Int64Mode, int64Reader } from '../../rows/int64.js';
import { type FieldReader, rowMaker } from '../../rows/row-maker.js';
import { timestampOf } from '../../rows/timestamps.js';
import type { Row } from '../../rows/types.js';
import { Code, type Field, type Format } from './columns.js';
import { protocolError, type Reader } from './frames.js';

/** Reads `count` rows, which take up the rest of the reader. */
export type BlockReader = (reply: Reader, count: Int64) => Row[];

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

/** Reads one value of the variable part, whose size has been read. */
function variableReader({ code, isArray, width }: Field, mode: Int64Mode): (reply: Reader, size: number) => unknown {
  if (!isArray) return code === Code.string ? (reply, size) => reply.text(size) : (reply, size) => reply.keep(size);
  const read = code === Code.string ? undefined : fixedReader(code, mode);
  return (reply, size) => {
    const end = reply.at + size;
    const items: unknown[] = [];
    for (let left = size === 0 ? 0 : reply.count(reply.size(), width || 1); left > 0; left--) {
      items.push(read === undefined ? reply.text(reply.size()) : read(reply.view, reply.advance(width)));
    }
    if (reply.at !== end) throw protocolError('an array in the reply does not fill its stated size');
    return items;
  };
}

/** `at` is the row's fixed part; the reader itself moves through the variable part. */
function fieldReader(format: Format, index: number, mode: Int64Mode): FieldReader<Reader> {
  const field = format.fields[index] as Field;
  const { offset } = field;
  const nullByte = format.nullsOffset + (index >> 3);
  const nullBit = 1 << (index & 7);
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

/** Collections put a row id before each row. */
export function blockReader(format: Format, hasRowIds: boolean, mode: Int64Mode): BlockReader {
  const { fields, variableCount } = format;
  const skip = hasRowIds ? 8 : 0;
  const stride = skip + format.fixedBytes;
  const makeRow = rowMaker(
    fields.map(({ column }) => column.name),
    fields.map((_, index) => fieldReader(format, index, mode)),
  );
  return (reply, claimed) => {
    const count = reply.count(claimed, stride);
    const rows: Row[] = [];
    for (let at = reply.advance(count * stride) + skip; rows.length < count; at += stride) {
      // Variable parts follow one another, so their offsets are not needed.
      if (variableCount > 0 && reply.size() !== variableCount)
        throw protocolError('a row in the reply has the wrong columns');
      rows.push(makeRow(reply, at));
    }
    return rows;
  };
}
