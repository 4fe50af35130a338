import Int64 from 'node-int64';
import { ByteReader } from '../../net/byte-reader.js';
import { I64, MAX_DEPTH } from './kinds.js';
import { type Source, Walk } from './walk.js';

const NOTHING = Buffer.alloc(0);
const LONGEST_NAME_BYTES = 4096;

/** Thrown where a message that is still arriving runs out. It is made once, since a stack trace costs more than a call. */
export const INCOMPLETE = new Error('the rest of the message has yet to arrive');

/** Generated code makes a map's key into text, and an Int64 beyond 2^53 would call itself "Infinity". */
function exactText(this: { buffer: Buffer }, radix?: number): string {
  return this.buffer.readBigInt64BE().toString(radix);
}

/** The protocol that generated code reads a reply from. The objects that describe fields and containers are reused. */
export abstract class Reader extends ByteReader implements Source {
  messageType = 0;
  id = 0;
  /** After `INCOMPLETE`: the position up to which bytes are needed. */
  wanted = 0;
  protected readonly field = { ftype: 0, fid: 0 };
  protected depth = 0;
  readonly #container = { etype: 0, ktype: 0, vtype: 0, size: 0 };
  #nameAt = 0;
  #nameBytes = 0;
  /** Where the message must end at the latest. It is past `end` while the message is still arriving. */
  #limit = 0;
  #arriving = false;
  /** The depth of the outermost open map with i64 keys, or 0. */
  #i64MapDepth = 0;

  constructor() {
    super(NOTHING);
  }

  /** Fills in `messageType`, `id` and the method's name. */
  abstract readMessageBegin(): void;
  abstract readFieldBegin(): { ftype: number; fid: number };
  abstract readListBegin(): { etype: number; size: number };
  abstract readMapBegin(): { ktype: number; vtype: number; size: number };
  abstract readBool(): boolean;
  abstract readI16(): number;
  abstract readI32(): number;
  abstract readDouble(): number;
  abstract readLength(): number;
  abstract skipI64(): void;
  /** Writes the next i64 into eight bytes, the highest first. */
  protected abstract copyI64(into: Buffer): void;

  /** Starts on a new message. A `limit` says that it is still arriving, and how far it may reach. */
  open(bytes: Buffer, start: number, end: number, limit?: number): void {
    this.depth = this.#i64MapDepth = 0;
    this.resume(bytes, start, end, limit);
  }

  /** Goes on with a message whose bytes have moved or grown. */
  resume(bytes: Buffer, at: number, end: number, limit?: number): void {
    this.bytes = bytes;
    this.at = at;
    this.end = end;
    this.#limit = limit ?? end;
    this.#arriving = limit !== undefined;
  }

  /** Lets go of the message's bytes. */
  close(): void {
    this.bytes = NOTHING;
  }

  get name(): string {
    return this.bytes.toString(undefined, this.#nameAt, this.#nameAt + this.#nameBytes);
  }

  isNamed(name: Uint8Array): boolean {
    if (name.length !== this.#nameBytes) return false;
    for (let i = 0; i < name.length; i++) if (name[i] !== this.bytes[this.#nameAt + i]) return false;
    return true;
  }

  readStructBegin(): void {
    this.#descend();
  }

  readStructEnd(): void {
    this.depth--;
  }

  readSetBegin(): { etype: number; size: number } {
    return this.readListBegin();
  }

  readListEnd(): void {
    this.depth--;
  }

  readSetEnd(): void {
    this.depth--;
  }

  readMapEnd(): void {
    if (this.depth-- === this.#i64MapDepth) this.#i64MapDepth = 0;
  }

  readByte(): number {
    return (this.byte() << 24) >> 24;
  }

  readI64(): object {
    const bytes = Buffer.allocUnsafe(8);
    this.copyI64(bytes);
    const value = new Int64(bytes);
    const mayBeBigKey = this.#i64MapDepth > 0 && Math.abs(bytes.readInt32BE()) >= 2 ** 21 - 1;
    return mayBeBigKey ? Object.defineProperty(value, 'toString', { value: exactText }) : value;
  }

  readString(): string {
    return this.text(this.readLength());
  }

  readBinary(): Buffer {
    return this.keep(this.readLength());
  }

  readUuid(): string {
    return this.bytes.toString('hex', this.advance(16), this.at).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  }

  skip(type: number): void {
    const walk = new Walk();
    walk.begin(this, type);
    walk.finish(this);
  }

  readFieldEnd(): void {}
  readMessageEnd(): void {}
  incrementRecursionDepth(): void {}
  decrementRecursionDepth(): void {}

  protected passName(count: number): void {
    if (count > LONGEST_NAME_BYTES) throw new Error('it does not begin like a Thrift message');
    this.#nameAt = this.advance(count);
    this.#nameBytes = count;
  }

  protected list(etype: number, size: number): { etype: number; size: number } {
    this.#container.etype = etype;
    return this.#enter(size, size);
  }

  protected map(ktype: number, vtype: number, size: number): { ktype: number; vtype: number; size: number } {
    const container = this.#enter(size, size * 2);
    container.ktype = ktype;
    container.vtype = vtype;
    if (ktype === I64) this.#i64MapDepth ||= this.depth;
    return container;
  }

  protected override overrun(count: number): never {
    if (count < 0 || this.at + count > this.#limit) throw this.#tooLarge(`${count} bytes`);
    this.wanted = this.at + count;
    throw INCOMPLETE;
  }

  #enter(size: number, leastBytes: number): { etype: number; ktype: number; vtype: number; size: number } {
    if (size < 0 || this.at + leastBytes > this.#limit) throw this.#tooLarge(`${size} elements`);
    this.#descend();
    this.#container.size = size;
    return this.#container;
  }

  #descend(): void {
    if (++this.depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep`);
  }

  #tooLarge(claim: string): Error {
    const room = `${this.#limit - this.at} bytes ${this.#arriving ? 'of maxMessageBytes ' : ''}remain`;
    return new Error(`it claims ${claim} where ${room}`);
  }
}
