import { isAscii, isUtf8 } from 'node:buffer';
import type { Int64Mode } from '../../rows/int64.js';
import { type FieldReader, rowMaker } from '../../rows/row-maker.js';
import type { Row } from '../../rows/types.js';
import { invalidValue } from '../../rows/values.js';
import { type KuduColumn, SLICE_BYTES, valueReader } from './cells.js';
import { badReply } from './protobuf.js';

/** Short texts are cut from a stretch that is decoded at once. A text that is kept may keep this much alive. */
const STRETCH_BYTES = 1024;
const STRETCH_FROM_ROWS = 8;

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
  /** Where the next row to decode begins, and the last ends. */
  at: number;
  readonly end: number;
  readonly #dataStart: number;
  readonly #dataBytes: number;
  readonly #stretches: Stretch[] = [];

  constructor(bytes: Buffer, count: number, start: number, end: number, dataStart: number, dataEnd: number) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.count = count;
    this.at = start;
    this.end = end;
    this.#dataStart = dataStart;
    this.#dataBytes = dataEnd - dataStart;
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
    if (offset + length > this.#dataBytes) throw badReply('has a cell that lies outside it');
    return this.#dataStart + offset;
  }
}

function cellReader(
  subject: string,
  column: KuduColumn,
  offset: number,
  slot: number,
  int64: Int64Mode,
): FieldReader<RowBlock> {
  if (column.width > 0) {
    const read = valueReader(column, int64);
    return (block, at) => read(block.view, at + offset);
  }
  if (column.type === 'binary') return (block, at) => block.binary(at + offset);
  const refuse = (): never => {
    throw invalidValue(subject, column, 'holds bytes that are not UTF-8');
  };
  return (block, at) => block.text(at + offset, slot) ?? refuse();
}

/** Decodes the rows of one projection. Columns past the first `shown` are read but not given to the user. */
export class RowDecoder {
  readonly #rowBytes: number;
  readonly #readers: FieldReader<RowBlock>[];
  readonly #make: (block: RowBlock, at: number) => Row;

  constructor(subject: string, columns: readonly KuduColumn[], shown: number, int64: Int64Mode) {
    const cellBytes = columns.reduce((total, { width }) => total + (width || SLICE_BYTES), 0);
    this.#rowBytes = cellBytes + (columns.some((column) => column.nullable) ? (columns.length + 7) >> 3 : 0);
    let offset = 0;
    this.#readers = columns.map((column, index): FieldReader<RowBlock> => {
      const read = cellReader(subject, column, offset, index, int64);
      offset += column.width || SLICE_BYTES;
      if (!column.nullable) return read;
      const nullByte = cellBytes + (index >> 3);
      const nullBit = 1 << (index & 7);
      return (block, at) => ((block.view.getUint8(at + nullByte) & nullBit) === 0 ? read(block, at) : null);
    });
    const names = columns.slice(0, shown).map(({ name }) => name);
    this.#make = rowMaker(names, this.#readers.slice(0, shown));
  }

  /** Moves up to `most` rows from the block to `rows`, leaving out those with NaN at one of the positions `numeric`. */
  take(block: RowBlock, most: number, numeric: readonly number[], rows: Row[]): Row[] {
    const rowBytes = this.#rowBytes;
    const make = this.#make;
    const end = Math.min(block.end, block.at + most * rowBytes);
    for (let { at } = block; at < end; at += rowBytes) {
      if (numeric.length === 0 || !this.#hasNaN(block, at, numeric)) rows.push(make(block, at));
    }
    block.at = end;
    return rows;
  }

  check(block: RowBlock): void {
    if (block.count * this.#rowBytes !== block.end - block.at) throw badReply('has rows of the wrong size');
  }

  #hasNaN(block: RowBlock, at: number, numeric: readonly number[]): boolean {
    return numeric.some((position) => Number.isNaN(this.#readers[position]?.(block, at)));
  }
}
