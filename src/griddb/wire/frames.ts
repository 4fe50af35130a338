import { MillpondError } from '../../base/errors.js';
import { ByteReader } from '../../net/byte-reader.js';
import { ByteWriter } from '../../net/byte-writer.js';
import type { Framing } from '../../net/frames.js';
import { getInt64, type Int64, setInt64 } from '../../rows/int64.js';
import { TextReader } from '../../net/text-reader.js';

const MAGIC = 65_021_048;
export const HEADER_BYTES = 20;
/** The most that a request or a reply may hold: above the largest blob that fits in one. */
export const MOST_BODY_BYTES = 2 ** 30 + 2 ** 20;
/** As a limit or a page size, this means none. */
export const UNLIMITED = 2n ** 63n - 1n;

export enum Statement {
  connect = 100,
  disconnect = 101,
  login = 102,
  partitionAddress = 104,
  putContainer = 107,
  closeSession = 112,
  commit = 118,
  abort = 119,
  getRow = 120,
  query = 121,
  putRow = 124,
  putRows = 125,
  removeRow = 127,
  describeContainer = 140,
  containerNames = 143,
  dropContainer = 144,
  multiQuery = 147,
  multiGet = 148,
  closeResult = 150,
  fetchResult = 151,
  sql = 400,
  cancelSql = 401,
}

export function protocolError(message: string): MillpondError {
  return new MillpondError('PROTOCOL_ERROR', message, { mayHaveRun: true });
}

export const FRAMING: Framing = {
  headerBytes: HEADER_BYTES,
  decodedAtOnce: true,
  lengthAt(bytes, start) {
    if (bytes.readInt32LE(start) !== MAGIC) throw protocolError("it is not GridDB's protocol; check the port");
    const length = bytes.readInt32LE(start + 16);
    if (length < 0 || length > MOST_BODY_BYTES) throw protocolError(`it claims to be ${length} bytes long`);
    return HEADER_BYTES + length;
  },
};

export type RequestBytes = Buffer | [head: Buffer, tail: Uint8Array];

const COPIED_UP_TO_BYTES = 64 * 1024;

/** GridDB's numbers, which are little-endian, and its two kinds of sized text. */
export class Writer extends ByteWriter {
  int16(value: number): void {
    const at = this.extend(2);
    this.view.setInt16(at, value, true);
  }

  int32(value: number): void {
    const at = this.extend(4);
    this.view.setInt32(at, value, true);
  }

  int64(value: Int64): void {
    const at = this.extend(8);
    setInt64(this.view, at, value);
  }

  /** A size in one, four or eight bytes, whose lowest bits say which. */
  size(value: Int64): void {
    if (value < 128) this.byte((Number(value) << 1) | 1);
    else if (value < 2 ** 30) this.int32(Number(value) << 2);
    else this.int64((BigInt(value) << 2n) | 2n);
  }

  string(value: string): void {
    const offset = this.length;
    this.extend(4);
    const length = this.text(value);
    this.view.setInt32(this.start + offset, length, true);
  }

  /** Writes a byte count, then whatever `fill` writes. */
  block(fill: () => void): void {
    const offset = this.length;
    this.extend(4);
    fill();
    this.view.setInt32(this.start + offset, this.length - offset - 4, true);
  }

  sizedString(value: string): void {
    // Below 43 characters the size surely takes one byte, and from 128 four, so the text is measured only between.
    const isShort = value.length < 43 || (value.length < 128 && Buffer.byteLength(value) < 128);
    const offset = this.length;
    this.extend(isShort ? 1 : 4);
    const length = this.text(value);
    if (isShort) this.bytes[this.start + offset] = (length << 1) | 1;
    else this.view.setInt32(this.start + offset, length << 2, true);
  }

  /** Begins a request. Only `connect` has a 32-bit id. */
  begin(statement: Statement, partition: number, id: number): this {
    this.rewind();
    const at = this.extend(HEADER_BYTES + 8);
    const { view } = this;
    view.setInt32(at, MAGIC, true);
    view.setFloat64(at + 4, 0);
    view.setInt32(at + 12, -1);
    view.setInt32(at + HEADER_BYTES, statement, true);
    view.setInt32(at + HEADER_BYTES + 4, partition, true);
    if (statement === Statement.connect) this.int32(id);
    else this.int64(id);
    return this;
  }

  /** Ends the request that `begin` began, but for `laterBytes` that are sent right after it. */
  frame(laterBytes = 0): Buffer {
    this.view.setInt32(this.start + 16, this.length + laterBytes - HEADER_BYTES, true);
    return this.finish();
  }

  /** Ends it with `tail`, which is not copied if it is large. */
  frameWith(tail: Uint8Array): RequestBytes {
    if (tail.length > COPIED_UP_TO_BYTES) return [this.frame(tail.length), tail];
    if (tail.length > 0) this.raw(tail);
    return this.frame();
  }
}

/** Every request is built in one go, so all share this. */
export const out: Writer = new Writer();

let lastBytes: Buffer | undefined;
let lastView: DataView;

/** The replies in one chunk share a view. */
function viewOf(bytes: Buffer): DataView {
  if (bytes === lastBytes) return lastView;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (bytes.length <= 65_536) [lastBytes, lastView] = [bytes, view];
  return view;
}

export class Reader extends ByteReader {
  readonly view: DataView;
  #texts: TextReader | undefined = undefined;

  constructor(bytes: Buffer, start?: number, end?: number) {
    super(bytes, start, end);
    this.view = viewOf(bytes);
  }

  int16(): number {
    return this.view.getInt16(this.advance(2), true);
  }

  int32(): number {
    return this.view.getInt32(this.advance(4), true);
  }

  int64(): Int64 {
    return getInt64(this.view, this.advance(8));
  }

  /** A number of things that follow, each of at least `bytesEach`. */
  count(value: Int64, bytesEach: number): number {
    if (value >= 0 && Number(value) * bytesEach <= this.remaining) return Number(value);
    throw protocolError(`the reply claims ${value} items where ${this.remaining} bytes remain`);
  }

  size(): number {
    const first = this.byte();
    if (first & 1) return first >> 1;
    this.at--;
    return first & 2 ? Number(this.longSize()) : this.int32() >>> 2;
  }

  /** A size that may not fit a number. */
  longSize(): Int64 {
    const isLong = this.at < this.end && ((this.bytes[this.at] as number) & 3) === 2;
    return isLong ? this.view.getBigUint64(this.advance(8), true) >> 2n : this.size();
  }

  /** Undefined if the bytes are not UTF-8. */
  utf8(count: number): string | undefined {
    return (this.#texts ??= new TextReader(this.bytes, this.end)).read(this.advance(count), this.at);
  }

  string(): string {
    return this.text(this.int32());
  }

  /** The next `length` bytes, as a reader of their own. */
  part(length: number): Reader {
    return new Reader(this.bytes, this.advance(length), this.at);
  }
}

/** Reads a reply that says nothing but that it succeeded. */
export function ignore(): undefined {}
