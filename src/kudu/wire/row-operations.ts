import { ByteWriter } from '../../net/byte-writer.js';
import { setInt64 } from '../../rows/int64.js';
import type { Cells } from '../../rows/layout.js';
import { type KuduColumn, SLICE_BYTES, setCell } from './cells.js';
import { type Message, NO_BYTES, type MessageWriter } from './protobuf.js';

const RowOperationsMessage = { rows: 2, indirect: 3 } as const;

export const OPERATIONS = { insert: 1, update: 2, delete: 3, split: 4, upsert: 5, lower: 6, upper: 7 } as const;

export type RowOperation = (typeof OPERATIONS)[keyof typeof OPERATIONS];

/** Rows as requests carry them. */
export interface EncodedRows {
  rows: Uint8Array;
  indirect: Uint8Array;
}

export function bitmapSizes(columns: readonly KuduColumn[]): { setBytes: number; nullBytes: number } {
  const setBytes = (columns.length + 7) >> 3;
  return { setBytes, nullBytes: columns.some((column) => column.nullable) ? setBytes : 0 };
}

/** Packs rows for one request after another. */
export class RowOperations {
  readonly #rows = new ByteWriter();
  readonly #indirect = new ByteWriter();
  #columns: readonly KuduColumn[] = [];
  #setBytes = 0;
  #nullBytes = 0;

  get length(): number {
    return this.#rows.length + this.#indirect.length;
  }

  /** Drops whatever was not finished. */
  begin(columns: readonly KuduColumn[]): this {
    this.#rows.rewind();
    this.#indirect.rewind();
    if (columns !== this.#columns) ({ setBytes: this.#setBytes, nullBytes: this.#nullBytes } = bitmapSizes(columns));
    this.#columns = columns;
    return this;
  }

  add(operation: number, cells: Cells): void {
    const rows = this.#rows;
    const indirect = this.#indirect;
    const headBytes = 1 + this.#setBytes + this.#nullBytes;
    // Room for the widest that the row could be, so that the buffer does not move meanwhile.
    const head = rows.extend(headBytes + cells.length * SLICE_BYTES);
    const { bytes, view } = rows;
    bytes[head] = operation;
    let at = head + 1;
    while (at < head + headBytes) bytes[at++] = 0;
    for (let index = 0; index < cells.length; index++) {
      const cell = cells[index];
      if (cell === undefined) continue;
      const byte = head + 1 + (index >> 3);
      bytes[byte] = (bytes[byte] as number) | (1 << (index & 7));
      const column = this.#columns[index] as KuduColumn;
      if (cell === null) bytes[byte + this.#setBytes] = (bytes[byte + this.#setBytes] as number) | (1 << (index & 7));
      else if (column.width > 0) {
        setCell(view, at, column, cell);
        at += column.width;
      } else {
        const offset = indirect.length;
        if (typeof cell === 'string') indirect.text(cell);
        else indirect.raw(cell as Uint8Array);
        setInt64(view, at, offset);
        setInt64(view, at + 8, indirect.length - offset);
        at += SLICE_BYTES;
      }
    }
    rows.end = at;
  }

  finish(): EncodedRows {
    return { rows: this.#rows.finish(), indirect: this.#indirect.finish() };
  }
}

export function writeRows(out: MessageWriter, field: number, { rows, indirect }: EncodedRows): MessageWriter {
  return out.open(field).blob(RowOperationsMessage.rows, rows).blob(RowOperationsMessage.indirect, indirect).join();
}

/** Reads the two bounds of a range, each cell as its stored bytes. Undefined if they were packed for other columns. */
export function readBounds(message: Message | undefined, columns: readonly KuduColumn[]): [Cells, Cells] | undefined {
  const rows = message?.blob(RowOperationsMessage.rows) ?? NO_BYTES;
  const indirect = message?.blob(RowOperationsMessage.indirect) ?? NO_BYTES;
  const { setBytes, nullBytes } = bitmapSizes(columns);
  let at = 0;
  const bound = (operation: RowOperation): Cells | undefined => {
    if (rows[at] !== operation) return undefined;
    const bitmap = at + 1;
    at = bitmap + setBytes + nullBytes;
    return columns.map(({ width }, index) => {
      if (((rows[bitmap + (index >> 3)] ?? 0) & (1 << (index & 7))) === 0) return undefined;
      const cell = rows.subarray(at, (at += width || SLICE_BYTES));
      if (width > 0 || at > rows.length) return Buffer.from(cell);
      const start = cell.readUInt32LE(0);
      return Buffer.from(indirect.subarray(start, start + cell.readUInt32LE(8)));
    });
  };
  const [lower, upper] = [bound(OPERATIONS.lower), bound(OPERATIONS.upper)];
  return lower && upper && at === rows.length ? [lower, upper] : undefined;
}
