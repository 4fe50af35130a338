import { isAscii, isUtf8 } from 'node:buffer';
import type { Int64Mode } from '../../rows/int64.js';
import { type FieldReader, rowMaker } from '../../rows/row-maker.js';
import type { Row } from '../../rows/types.js';
import { type Cell, invalidValue } from '../../rows/values.js';
import { cellValue, type KuduColumn, SLICE_BYTES, valueReader } from './cells.js';
import { badReply } from './protobuf.js';

/** Short texts are cut from a stretch that is decoded at once. A text that is kept may keep this much alive. */
const STRETCH_BYTES = 1024;
const STRETCH_FROM_ROWS = 8;
const NO_KEY: readonly Cell[] = [];

/** Part of a block's text; `text` is undefined unless it is all ASCII. */
interface Stretch {
  start: number;
  end: number;
  text: string | undefined;
}

/** The rows of one scan reply, not yet decoded. Positions are in `bytes`. */
export class RowBlock {
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly count: number;
  /** Rows that are still to be decoded. */
  left: number;
  readonly start: number;
  readonly end: number;
  /** In a look-up, the key that was asked for, which the server is spared reading. */
  key: readonly Cell[] = NO_KEY;
  readonly #dataStart: number;
  readonly #dataBytes: number;
  #takenBytes = 0;
  readonly #stretches: Stretch[] = [];

  constructor(bytes: Buffer, count: number, start: number, end: number, dataStart: number, dataEnd: number) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.count = count;
    this.left = count;
    this.start = start;
    this.end = end;
    this.#dataStart = dataStart;
    this.#dataBytes = dataEnd - dataStart;
  }

  /** What its rows take on average. */
  get rowBytes(): number {
    return (this.end - this.start + this.#dataBytes) / this.count;
  }

  binary(cell: number): Buffer {
    const length = this.view.getUint32(cell + 8, true);
    const start = this.#locate(cell, length);
    return Buffer.from(this.bytes.subarray(start, start + length));
  }

  /** Undefined if the bytes are not UTF-8. Each column has a `slot` of its own, since its texts lie together. */
  text(cell: number, slot: number): string | undefined {
    const length = this.view.getUint32(cell + 8, true);
    const start = this.#locate(cell, length);
    const end = start + length;
    if (length === 0) return '';
    if (this.count >= STRETCH_FROM_ROWS && length < STRETCH_BYTES / 4) {
      let stretch = this.#stretches[slot];
      if (stretch === undefined || end > stretch.end || start < stretch.start) stretch = this.#stretch(start, slot);
      if (stretch.text !== undefined) return stretch.text.slice(start - stretch.start, end - stretch.start);
    }
    const text = this.bytes.toString(undefined, start, end);
    return text.includes('\ufffd') && !isUtf8(this.bytes.subarray(start, end)) ? undefined : text;
  }

  #stretch(start: number, slot: number): Stretch {
    const end = Math.min(start + STRETCH_BYTES, this.#dataStart + this.#dataBytes);
    const text = isAscii(this.bytes.subarray(start, end)) ? this.bytes.toString('latin1', start, end) : undefined;
    return (this.#stretches[slot] = { start, end, text });
  }

  #locate(cell: number, length: number): number {
    const offset = this.view.getUint32(cell, true);
    // Cells never share bytes, so a small reply cannot unfold into a large result.
    this.#takenBytes += length;
    if (offset + length > this.#dataBytes || this.#takenBytes > this.#dataBytes) {
      throw badReply('has cells that lie outside it');
    }
    return this.#dataStart + offset;
  }
}

function cellReader(subject: string, column: KuduColumn, slot: number, int64: Int64Mode): FieldReader<never> {
  if (column.width > 0) return valueReader(column, int64);
  if (column.type === 'binary') return (block: RowBlock, at) => block.binary(at);
  const refuse = (): never => {
    throw invalidValue(subject, column, 'holds bytes that are not UTF-8');
  };
  return (block: RowBlock, at) => block.text(at, slot) ?? refuse();
}

/** Which columns a read is for. */
export interface Selection {
  /** Those that users see, in order. */
  shown: readonly KuduColumn[];
  /** Those that the server sends. A shown column that is not among them is part of the block's `key`. */
  sent: readonly KuduColumn[];
}

/** Decodes the rows of one projection. */
export class RowDecoder {
  readonly #rowBytes: number;
  readonly #sent: readonly KuduColumn[];
  readonly #offsets: number[] = [];
  readonly #make: (block: RowBlock, at: number) => Row;

  constructor(subject: string, { shown, sent }: Selection, int64: Int64Mode) {
    let cellBytes = 0;
    for (const { width } of sent) {
      this.#offsets.push(cellBytes);
      cellBytes += width || SLICE_BYTES;
    }
    this.#sent = sent;
    this.#rowBytes = cellBytes + (sent.some((column) => column.nullable) ? (sent.length + 7) >> 3 : 0);
    const readers = shown.map((column, index): FieldReader<never> => {
      if (sent.includes(column)) return cellReader(subject, column, index, int64);
      const valueOf = cellValue(column, int64);
      return (block: RowBlock) => valueOf(block.key[index] as Cell);
    });
    const names = shown.map(({ name }) => name);
    this.#make = rowMaker<RowBlock>(names, readers, (reader, index) => {
      const column = shown[index] as KuduColumn;
      const place = sent.indexOf(column);
      if (place < 0) return `${reader}(source)`;
      const value = `${reader}(${column.width > 0 ? 'source.view' : 'source'}, at + ${this.#offsets[place]})`;
      const isNull = `source.view.getUint8(at + ${cellBytes + (place >> 3)}) & ${1 << (place & 7)}`;
      return column.nullable ? `${isNull} ? null : ${value}` : value;
    });
  }

  /** Takes the block's next `most` rows, leaving out those with NaN at one of the positions `floats`. */
  take(block: RowBlock, most: number, floats: readonly number[]): Row[] {
    const rowBytes = this.#rowBytes;
    const make = this.#make;
    const count = Math.min(most, block.left);
    // oxlint-disable-next-line unicorn/no-new-array -- growing it would cost a tenth of a scan
    const rows: Row[] = new Array(count);
    let kept = 0;
    for (let i = 0, at = block.end - block.left * rowBytes; i < count; i++, at += rowBytes) {
      if (floats.length === 0 || !this.#hasNaN(block.view, at, floats)) rows[kept++] = make(block, at);
    }
    block.left -= count;
    if (kept < count) rows.length = kept;
    return rows;
  }

  check(block: RowBlock): void {
    if (block.count * this.#rowBytes !== block.end - block.start) throw badReply('has rows of the wrong size');
  }

  #hasNaN(view: DataView, row: number, floats: readonly number[]): boolean {
    return floats.some((position) => {
      const at = row + (this.#offsets[position] as number);
      return Number.isNaN(this.#sent[position]?.width === 4 ? view.getFloat32(at, true) : view.getFloat64(at, true));
    });
  }
}
