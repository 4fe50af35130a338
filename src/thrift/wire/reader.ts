import { ByteReader } from '../../net/byte-reader.js';
import { TextReader } from '../../net/text-reader.js';
import { MAX_DEPTH } from './kinds.js';
import { Unrepresentable } from './mismatch.js';
import { type Source, Walk } from './walk.js';

const NOTHING = Buffer.alloc(0);
const LONGEST_NAME_BYTES = 4096;

/** The eight bytes last loaded, the highest first. */
export const WORD = new DataView(new ArrayBuffer(8));

/** Thrown where a message that is still arriving runs out. It is made once, since a stack trace costs more than a call. */
export const INCOMPLETE = new Error('the rest of the message has yet to arrive');

/** Reads the values of a reply, and leaves their layout to its subclass. Malformed bytes make it throw. */
export abstract class Reader extends ByteReader implements Source {
  messageType = 0;
  id = 0;
  /** The types in the container last begun. A map's values are its elements. */
  keyType = 0;
  elementType = 0;
  /** After `INCOMPLETE`: the position up to which bytes are needed. */
  wanted = 0;
  protected depth = 0;
  #nameAt = 0;
  #nameBytes = 0;
  /** Where the message must end at the latest. It is past `end` while the message is still arriving. */
  #limit = 0;
  #arriving = false;
  #texts: TextReader | undefined;

  constructor() {
    super(NOTHING);
  }

  /** Fills in `messageType`, `id` and the method's name. */
  abstract readMessageBegin(): void;
  /** The `tagOf` a struct's next field, or `STOP`. */
  abstract readTag(): number;
  /** Begins a list or a set, and gives its size. */
  abstract readListBegin(): number;
  abstract readMapBegin(): number;
  abstract readBool(): boolean;
  abstract readI16(): number;
  abstract readI32(): number;
  abstract readDouble(): number;
  abstract readLength(): number;
  /** Reads an i64 into `WORD`. */
  abstract loadI64(): void;

  /** Starts on a new message. A `limit` says that it is still arriving, and how far it may reach. */
  open(bytes: Buffer, start: number, end: number, limit?: number): void {
    this.depth = 0;
    this.resume(bytes, start, end, limit);
  }

  /** Goes on with a message whose bytes have moved or grown. */
  resume(bytes: Buffer, at: number, end: number, limit?: number): void {
    this.bytes = bytes;
    this.#texts = undefined;
    this.at = at;
    this.end = end;
    this.#limit = limit ?? end;
    this.#arriving = limit !== undefined;
  }

  /** Lets go of the message's bytes. */
  close(): void {
    this.bytes = NOTHING;
    this.#texts = undefined;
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

  /** Ends a struct or a container. */
  readEnd(): void {
    this.depth--;
  }

  readByte(): number {
    return (this.byte() << 24) >> 24;
  }

  readBigInt(): bigint {
    this.loadI64();
    return WORD.getBigInt64(0);
  }

  /** An i64 as text. */
  readDecimal(): string {
    return this.readBigInt().toString();
  }

  readString(): string {
    const start = this.advance(this.readLength());
    const text = (this.#texts ??= new TextReader(this.bytes, this.end)).read(start, this.at);
    if (text === undefined) throw new Unrepresentable('a string is not UTF-8; if it holds bytes, declare it as binary');
    return text;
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

  protected passName(count: number): void {
    if (count > LONGEST_NAME_BYTES) throw new Error('it does not begin like a Thrift message');
    this.#nameAt = this.advance(count);
    this.#nameBytes = count;
  }

  protected list(elementType: number, size: number): number {
    this.elementType = elementType;
    return this.#enter(size, size);
  }

  protected map(keyType: number, elementType: number, size: number): number {
    this.keyType = keyType;
    this.elementType = elementType;
    return this.#enter(size, size * 2);
  }

  protected override overrun(count: number): never {
    if (count < 0 || this.at + count > this.#limit) throw this.#tooLarge(`${count} bytes`);
    this.wanted = this.at + count;
    throw INCOMPLETE;
  }

  #enter(size: number, leastBytes: number): number {
    if (size < 0 || this.at + leastBytes > this.#limit) throw this.#tooLarge(`${size} elements`);
    this.#descend();
    return size;
  }

  #descend(): void {
    if (++this.depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep`);
  }

  #tooLarge(claim: string): Error {
    const room = `${this.#limit - this.at} bytes ${this.#arriving ? 'of maxMessageBytes ' : ''}remain`;
    return new Error(`it claims ${claim} where ${room}`);
  }
}
