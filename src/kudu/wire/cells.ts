import { isUtf8 } from 'node:buffer';
import type { Column, ScalarType } from '../../rows/columns.js';
import { decimalText } from '../../rows/decimals.js';
import { getInt64, type Int64, type Int64Mode, int64Reader, setInt64 } from '../../rows/int64.js';
import { dayText, timestampOf } from '../../rows/timestamps.js';
import type { Cell } from '../../rows/values.js';

/** Kudu's numbers for them. A column that has none leaves the choice to the server. */
export const ENCODINGS = { plain: 1, prefix: 2, rle: 4, dictionary: 5, bitshuffle: 6 } as const;
export const COMPRESSIONS = { none: 1, snappy: 2, lz4: 3, zlib: 4 } as const;

export type Encoding = keyof typeof ENCODINGS;
export type Compression = keyof typeof COMPRESSIONS;

/** A column, with how its cells are stored. */
export interface KuduColumn extends Column {
  type: ScalarType;
  /** Kudu's number for the type. */
  code: number;
  /** Bytes of a cell; 0 for text and bytes. */
  width: number;
  immutable: boolean;
  autoIncrementing: boolean;
  /** As a predicate holds it. */
  defaultBytes: Buffer | undefined;
  encoding: Encoding | undefined;
  compression: Compression | undefined;
  blockSizeBytes: number | undefined;
  comment: string | undefined;
}

/** A cell of text or bytes is an offset and a length, of 8 bytes each. */
export const SLICE_BYTES = 16;

const [BOOL, FLOAT, DOUBLE] = [9, 10, 11];

/** By Kudu's number. A decimal takes the narrowest that holds its digits. */
export const TYPES: ReadonlyMap<number, { type: ScalarType; width: number; digits?: number }> = new Map([
  [BOOL, { type: 'bool', width: 1 }],
  [1, { type: 'int8', width: 1 }],
  [3, { type: 'int16', width: 2 }],
  [5, { type: 'int32', width: 4 }],
  [7, { type: 'int64', width: 8 }],
  [FLOAT, { type: 'float', width: 4 }],
  [DOUBLE, { type: 'double', width: 8 }],
  [15, { type: 'decimal', width: 4, digits: 9 }],
  [16, { type: 'decimal', width: 8, digits: 18 }],
  [17, { type: 'decimal', width: 16, digits: 38 }],
  [8, { type: 'string', width: 0 }],
  [19, { type: 'varchar', width: 0 }],
  [12, { type: 'binary', width: 0 }],
  [20, { type: 'date', width: 4 }],
  [13, { type: 'timestamp', width: 8 }],
]);

/** Writes a cell of fixed width. */
export function setCell(view: DataView, at: number, { code, width }: KuduColumn, cell: Cell): void {
  if (code === DOUBLE) view.setFloat64(at, cell as number, true);
  else if (code === FLOAT) view.setFloat32(at, cell as number, true);
  else if (width === 8) setInt64(view, at, cell as Int64);
  else if (width === 4) view.setInt32(at, Number(cell), true);
  else if (width === 2) view.setInt16(at, cell as number, true);
  else if (width === 1) view.setInt8(at, Number(cell));
  else {
    view.setBigUint64(at, cell as bigint, true);
    view.setBigInt64(at + 8, (cell as bigint) >> 64n, true);
  }
}

const scratch = Buffer.allocUnsafeSlow(16);
const scratchView = new DataView(scratch.buffer);
const scratchParts = Array.from({ length: scratch.length + 1 }, (_, width) => scratch.subarray(0, width));

/** A cell on its own, as predicates and defaults hold it. The result lasts until the next call. */
export function cellBytes(column: KuduColumn, cell: Cell): Buffer {
  if (column.width === 0) return Buffer.from(cell as string);
  setCell(scratchView, 0, column, cell);
  return scratchParts[column.width] as Buffer;
}

/** Reads a cell of fixed width as the value that users get. */
export function valueReader(column: KuduColumn, int64: Int64Mode): (view: DataView, at: number) => unknown {
  const { type, width, scale = 0 } = column;
  if (type === 'bool') return (view, at) => view.getUint8(at) !== 0;
  if (type === 'int8') return (view, at) => view.getInt8(at);
  if (type === 'int16') return (view, at) => view.getInt16(at, true);
  if (type === 'int32') return (view, at) => view.getInt32(at, true);
  if (type === 'int64') return int64Reader(int64);
  if (type === 'float') return (view, at) => view.getFloat32(at, true);
  if (type === 'double') return (view, at) => view.getFloat64(at, true);
  if (type === 'date') return (view, at) => dayText(view.getInt32(at, true));
  if (type === 'timestamp') return (view, at) => timestampOf(getInt64(view, at), 6);
  if (width === 4) return (view, at) => decimalText(view.getInt32(at, true), scale);
  if (width === 8) return (view, at) => decimalText(getInt64(view, at), scale);
  return (view, at) => decimalText((view.getBigInt64(at + 8, true) << 64n) | view.getBigUint64(at, true), scale);
}

/** The value that users get for a cell on its own, such as a default. Text that is not UTF-8 stays bytes. */
export function storedValue(column: KuduColumn, bytes: Buffer, int64: Int64Mode): unknown {
  if (column.width === 0) return column.type !== 'binary' && isUtf8(bytes) ? bytes.toString() : Buffer.from(bytes);
  return valueReader(column, int64)(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 0);
}

/** The least cell that a key column can store. */
export function leastBytes({ width }: KuduColumn): Buffer {
  return Buffer.alloc(width).fill(0x80, Math.max(0, width - 1));
}

/** Gives the value that users would get if the cell had been read from a server. */
export function cellValue(column: KuduColumn, int64: Int64Mode): (cell: Cell) => unknown {
  if (column.width === 0) return (cell) => (typeof cell === 'string' ? cell : Buffer.from(cell as Uint8Array));
  const read = valueReader(column, int64);
  return (cell) => {
    setCell(scratchView, 0, column, cell);
    return read(scratchView, 0);
  };
}

/** The least cell above this one, or undefined if it is the greatest. */
export function nextCell(column: KuduColumn, cell: Cell): Cell | undefined {
  if (typeof cell === 'string') return `${cell}\0`;
  if (typeof cell === 'object') return Buffer.concat([cell as Uint8Array, Buffer.of(0)]);
  if (typeof cell === 'boolean') return cell ? undefined : true;
  if (column.code !== FLOAT && column.code !== DOUBLE) {
    const next = BigInt(cell) + 1n;
    if (BigInt.asIntN(column.width * 8, next) !== next) return undefined;
    return column.width < 8 ? Number(next) : next;
  }
  if (cell === Infinity) return undefined;
  // Neighbouring floats are neighbouring integers. Adding 0 turns -0 into 0.
  setCell(scratchView, 0, column, (cell as number) + 0);
  scratchView.setBigUint64(0, scratchView.getBigUint64(0, true) + (cell < 0 ? -1n : 1n), true);
  return column.code === FLOAT ? scratchView.getFloat32(0, true) : scratchView.getFloat64(0, true);
}
