import { type Int64, setInt64 } from '../../rows/int64.js';
import type { Cells } from '../../rows/layout.js';
import type { Cell } from '../../rows/values.js';
import { Code, type Field, type Format } from './columns.js';
import { Writer } from './frames.js';

/** Rows as the server takes them: every row's fixed part, then every row's variable part. */
export interface RowBlock {
  readonly count: number;
  readonly fixed: Uint8Array;
  readonly variable: Uint8Array;
}

const EMPTY = new Uint8Array(0);
const fixed = new Writer();
const variable = new Writer();

export function setFixed(view: DataView, at: number, code: Code, cell: Cell): void {
  switch (code) {
    case Code.double:
      return view.setFloat64(at, cell as number, true);
    case Code.float:
      return view.setFloat32(at, cell as number, true);
    case Code.int32:
      return view.setInt32(at, cell as number, true);
    case Code.int16:
      return view.setInt16(at, cell as number, true);
    case Code.int8:
    case Code.bool:
      return view.setInt8(at, Number(cell));
    case Code.nanos:
      setInt64(view, at, BigInt(cell as Int64) / 250n);
      return view.setUint8(at + 8, Number(BigInt(cell as Int64) % 250n));
    default:
      return setInt64(view, at, cell as Int64);
  }
}

function writeArray(writer: Writer, { code, width }: Field, cells: Cell[]): void {
  let bytes = (cells.length < 128 ? 1 : 4) + cells.length * width;
  if (width === 0) {
    for (const cell of cells) {
      const length = Buffer.byteLength(cell as string);
      bytes += length + (length < 128 ? 1 : 4);
    }
  }
  writer.size(bytes);
  writer.size(cells.length);
  if (width === 0) for (const cell of cells) writer.sizedString(cell as string);
  else {
    const at = writer.extend(cells.length * width);
    for (let index = 0; index < cells.length; index++)
      setFixed(writer.view, at + index * width, code, cells[index] as Cell);
  }
}

function writeVariable(writer: Writer, field: Field, cell: Cell | null | undefined): void {
  if (field.isArray) writeArray(writer, field, (cell ?? []) as Cell[]);
  else if (typeof cell === 'string') writer.sizedString(cell);
  else if (cell === null || cell === undefined) writer.byte(1);
  else {
    writer.size((cell as Uint8Array).length);
    writer.raw(cell as Uint8Array);
  }
}

/** Builds one block. Only one may be under way at a time. */
export class BlockWriter {
  count = 0;
  readonly #format: Format;

  constructor(format: Format) {
    this.#format = format;
    fixed.rewind();
    variable.rewind();
  }

  get bytes(): number {
    return fixed.length + variable.length;
  }

  /** An absent cell is written as null. */
  add(cells: Cells): void {
    const { fields, fixedBytes, nullsOffset, variableCount } = this.#format;
    const at = fixed.extend(fixedBytes);
    const { bytes, view } = fixed;
    if (variableCount > 0) {
      setInt64(view, at, variable.length);
      variable.size(variableCount);
    }
    let nulls = 0;
    for (let index = 0; index < fields.length; index++) {
      const field = fields[index] as Field;
      const cell = cells[index];
      const isNull = cell === null || cell === undefined;
      nulls = (index & 7 ? nulls : 0) | (isNull ? 1 << (index & 7) : 0);
      bytes[at + nullsOffset + (index >> 3)] = nulls;
      if (field.offset < 0) writeVariable(variable, field, cell);
      else setFixed(view, at + field.offset, field.code, isNull ? 0 : cell);
    }
    this.count++;
  }

  finish(): RowBlock {
    return { count: this.count, fixed: fixed.finish(), variable: variable.length === 0 ? EMPTY : variable.finish() };
  }
}

/** Some of a block's rows, as a block of their own. */
export function sliceBlock({ fixedBytes, variableCount }: Format, block: RowBlock, from: number, to: number): RowBlock {
  const rows = Buffer.from(block.fixed.subarray(from * fixedBytes, to * fixedBytes));
  if (variableCount === 0) return { count: to - from, fixed: rows, variable: EMPTY };
  const start = rows.readUInt32LE(0);
  const end = to < block.count ? (block.fixed as Buffer).readUInt32LE(to * fixedBytes) : block.variable.length;
  for (let at = 0; at < rows.length; at += fixedBytes) rows.writeUInt32LE(rows.readUInt32LE(at) - start, at);
  return { count: to - from, fixed: rows, variable: block.variable.subarray(start, end) };
}

/** The value of a key that has one column. */
export function writeBareKey(writer: Writer, field: Field, cell: Cell): void {
  if (field.offset < 0) return writeVariable(writer, field, cell);
  const at = writer.extend(field.width);
  setFixed(writer.view, at, field.code, cell);
}

/** A key of one column is its bare value; any other is a row of the key's columns. */
export function keyBlock(keyFormat: Format, cells: Cell[]): RowBlock {
  const block = new BlockWriter(keyFormat);
  if (cells.length > 1) block.add(cells);
  else {
    writeBareKey(fixed, keyFormat.fields[0] as Field, cells[0] as Cell);
    block.count = 1;
  }
  return block.finish();
}
