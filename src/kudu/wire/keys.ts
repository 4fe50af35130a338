import { ByteWriter } from '../../net/byte-writer.js';
import type { Cells } from '../../rows/layout.js';
import type { Cell } from '../../rows/values.js';
import { type KuduColumn, setCell } from './cells.js';
import { bucketOf } from './murmur.js';
import { badReply } from './protobuf.js';

/** One way in which a range is split by hash. Columns are given by position. */
export interface HashDimension {
  columns: number[];
  buckets: number;
  seed: number;
}

let key = new ByteWriter();

function begin(): void {
  if (key.bytes.length > 1 << 20) key = new ByteWriter();
  key.rewind();
}

/** Makes the little-endian integer that ends the key sort bytewise. */
function makeSortable(width: number): void {
  const { bytes, end } = key;
  for (let left = end - width, right = end - 1; left < right; left++, right--) {
    const byte = bytes[left] as number;
    bytes[left] = bytes[right] as number;
    bytes[right] = byte;
  }
  bytes[end - width] = (bytes[end - width] as number) ^ 0x80;
}

function addCell(column: KuduColumn, cell: Cell, isLast: boolean): void {
  if (column.width > 0) {
    // A bound that was read from the server holds its cells as they are stored.
    if (typeof cell === 'object') key.raw(cell as Uint8Array);
    else {
      const at = key.extend(column.width);
      setCell(key.view, at, column, cell);
    }
    return makeSortable(column.width);
  }
  if (isLast || (typeof cell === 'string' && !cell.includes('\0'))) {
    if (typeof cell === 'string') key.text(cell);
    else key.raw(cell as Uint8Array);
  } else {
    for (const byte of typeof cell === 'string' ? Buffer.from(cell) : (cell as Uint8Array)) {
      key.byte(byte);
      if (byte === 0) key.byte(1);
    }
  }
  if (isLast) return;
  key.byte(0);
  key.byte(0);
}

/** Encodes the cells at `indexes`, up to the first that is absent. The result lasts until the next key is encoded. */
export function encodeKey(columns: readonly KuduColumn[], indexes: readonly number[], cells: Cells): ByteWriter {
  begin();
  for (let i = 0; i < indexes.length; i++) {
    const index = indexes[i] as number;
    const cell = cells[index];
    if (cell === undefined || cell === null) break;
    addCell(columns[index] as KuduColumn, cell, i === indexes.length - 1);
  }
  return key;
}

/** `encodeKey` as text of one character a byte, which compares as the key does. */
export function keyText(columns: readonly KuduColumn[], indexes: readonly number[], cells: Cells): string {
  const { bytes, start, end } = encodeKey(columns, indexes, cells);
  return bytes.toString('latin1', start, end);
}

/** The reverse of `keyText`: the stored bytes of each of the key's `columns`, as far as the text goes. */
export function decodeKey(columns: readonly KuduColumn[], text: string): Buffer[] {
  const cells: Buffer[] = [];
  let at = 0;
  for (const { width } of columns) {
    if (at >= text.length) break;
    const isLast = cells.length === columns.length - 1;
    const end = width > 0 ? at + width : isLast ? text.length : text.indexOf('\0\0', at);
    if (end < 0 || end > text.length) throw badReply('has a key that is cut short');
    const isEscaped = width === 0 && !isLast;
    const part = text.slice(at, end);
    const bytes = Buffer.from(isEscaped ? part.replaceAll('\0\x01', '\0') : part, 'latin1');
    if (width > 0) bytes[0] = (bytes[0] as number) ^ 0x80;
    cells.push(width > 0 ? bytes.reverse() : bytes);
    at = isEscaped ? end + 2 : end;
  }
  return cells;
}

export function bucketFor(columns: readonly KuduColumn[], dimension: HashDimension, cells: Cells): number {
  const { view, start, end } = encodeKey(columns, dimension.columns, cells);
  return bucketOf(view, start, end, dimension.seed, dimension.buckets);
}
