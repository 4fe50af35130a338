import { hasCode, MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { getInt64, type Int64Mode } from '../../rows/int64.js';
import { type FieldReader, type Place, rowMaker } from '../../rows/row-maker.js';
import type { Row } from '../../rows/types.js';
import { type Cell, invalidValue } from '../../rows/values.js';
import { cellBytes, cellValue, type KuduColumn, SLICE_BYTES, storedValue, valueReader } from './cells.js';
import { badReply } from './protobuf.js';
import type { RowBlock } from './row-block.js';

/** Which columns a read is for. */
export interface Selection {
  /** Those that users see, in order. */
  shown: readonly KuduColumn[];
  /** Those that the server sends. A shown column that is not among them is part of the block's `key`. */
  sent: readonly KuduColumn[];
  /** The table's key, which an error names. */
  key: readonly KuduColumn[];
}

const FALLIBLE_TYPES = new Set(['string', 'varchar', 'date', 'timestamp']);

/** Whether another client can store in it what we cannot read: bytes that are not UTF-8, or a time that no `Date` holds. */
export function mayBeUnreadable({ type }: KuduColumn): boolean {
  return FALLIBLE_TYPES.has(type);
}

/** A key's cell for a message, even if it is the one that cannot be read. */
function spell(column: KuduColumn, bytes: Buffer): string {
  try {
    const value = storedValue(column, bytes, 'bigint');
    if (Buffer.isBuffer(value)) return `0x${quote(value.toString('hex')).slice(1, -1)}`;
    return typeof value === 'string' ? quote(value) : value instanceof Date ? value.toISOString() : String(value);
  } catch {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    return String(column.width === 8 ? getInt64(view, 0) : view.getInt32(0, true));
  }
}

/** Decodes the rows of one projection. */
export class RowDecoder {
  readonly #subject: string;
  readonly #selection: Selection;
  readonly #offsets = new Map<KuduColumn, number>();
  readonly #rowBytes: number;
  readonly #make: (block: RowBlock, at: number) => Row;
  /** The column that was last found unreadable. */
  #culprit: KuduColumn | undefined;

  constructor(subject: string, selection: Selection, int64: Int64Mode) {
    const { shown, sent } = selection;
    this.#subject = subject;
    this.#selection = selection;
    let nullsAt = 0;
    for (const column of sent) {
      this.#offsets.set(column, nullsAt);
      nullsAt += column.width || SLICE_BYTES;
    }
    this.#rowBytes = nullsAt + (sent.some((column) => column.nullable) ? (sent.length + 7) >> 3 : 0);
    const placeOf = (column: KuduColumn): Place | undefined => {
      const index = sent.indexOf(column);
      if (index < 0) return undefined;
      const nullFlag = column.nullable ? { offset: nullsAt + (index >> 3), mask: 1 << (index & 7) } : undefined;
      return { offset: this.offsetOf(column), readsView: column.width > 0, nullFlag };
    };
    this.#make = rowMaker<RowBlock>(
      shown.map(({ name }) => name),
      shown.map((column, slot) => this.#readerOf(column, slot, int64)),
      shown.map(placeOf),
    );
  }

  /** Where a column that is sent lies in a row. */
  offsetOf(column: KuduColumn): number {
    return this.#offsets.get(column) as number;
  }

  check(block: RowBlock): void {
    if (block.rowBytes !== this.#rowBytes) throw badReply('has rows of the wrong size');
  }

  /** Takes the block's next row. */
  takeOne(block: RowBlock): Row {
    try {
      const row = this.#make(block, block.at);
      block.at += this.#rowBytes;
      block.count--;
      return row;
    } catch (error) {
      throw this.#explain(error, block, block.at);
    }
  }

  /** Takes the block's next `most` rows. */
  take(block: RowBlock, most: number): Row[] {
    const rowBytes = this.#rowBytes;
    const make = this.#make;
    const count = Math.min(most, block.count);
    // oxlint-disable-next-line unicorn/no-new-array -- growing it would cost a tenth of a scan
    const rows: Row[] = new Array(count);
    let { at } = block;
    try {
      for (let i = 0; i < count; i++, at += rowBytes) rows[i] = make(block, at);
    } catch (error) {
      throw this.#explain(error, block, at);
    }
    block.at = at;
    block.count -= count;
    return rows;
  }

  #readerOf(column: KuduColumn, slot: number, int64: Int64Mode): FieldReader<never> {
    if (!this.#offsets.has(column)) {
      const valueOf = cellValue(column, int64);
      return (block: RowBlock) => valueOf(block.key[slot] as Cell);
    }
    if (column.type === 'binary') return (block: RowBlock, at) => block.binary(at);
    const refuse = (error: unknown): never => {
      this.#culprit = column;
      throw error;
    };
    if (column.width === 0) {
      return (block: RowBlock, at) =>
        block.text(at, slot) ?? refuse(new MillpondError('INVALID_VALUE', 'its bytes are not UTF-8'));
    }
    const read = valueReader(column, int64);
    if (!mayBeUnreadable(column)) return read;
    return (view: DataView, at) => {
      try {
        return read(view, at);
      } catch (error) {
        return refuse(error);
      }
    };
  }

  /** Adds the table, the column and the row's key to the error of a cell. */
  #explain(error: unknown, block: RowBlock, at: number): unknown {
    if (!hasCode(error, 'INVALID_VALUE') || this.#culprit === undefined) return error;
    const key = this.#selection.key.map((column, index) => {
      const bytes = this.#offsets.has(column)
        ? block.peek(at + this.offsetOf(column), column.width)
        : cellBytes(column, block.key[index] as Cell);
      return `${quote(column.name)}: ${spell(column, bytes)}`;
    });
    const why = `cannot be read in the row with the key { ${key.join(', ')} }: ${error.message}`;
    return invalidValue(this.#subject, this.#culprit, why);
  }
}
