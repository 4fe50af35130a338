// The compact protocol: integers as zigzag varints, field ids as steps, and a boolean inside its field's header.
import {
  BOOL,
  BYTE,
  DOUBLE,
  I16,
  I32,
  I64,
  LIST,
  MAP,
  MAX_DEPTH,
  SET,
  STOP,
  STRING,
  STRUCT,
  tagOf,
  UUID,
} from './kinds.js';
import { Reader, WORD } from './reader.js';
import { Writer } from './writer.js';

const PROTOCOL_ID = 0x82;
const VERSION = 1;
const TRUE = 1;
const FALSE = 2;
/** In a list's header, this size means that the real one follows. */
const LONG_LIST = 15;

/** Types by their four-bit code, and codes by type. */
const TYPES = [STOP, BOOL, BOOL, BYTE, I16, I32, I64, DOUBLE, STRING, LIST, SET, MAP, STRUCT, UUID];
const CODES = Uint8Array.from({ length: UUID + 1 }, (_, type) => TYPES.indexOf(type));

function typeOf(code: number): number {
  const type = TYPES[code];
  if (type === undefined) throw new Error(`it holds a value of the unknown type ${code}`);
  return type;
}

function varintBytes(value: number): number {
  return value < 0x80 ? 1 : Math.ceil((32 - Math.clz32(value)) / 7);
}

export class CompactWriter extends Writer {
  /** The last field id of the struct open at each depth. */
  readonly #lastIds = new Int16Array(MAX_DEPTH + 1);
  /** The id of a boolean field, whose header waits for its value. */
  #boolId: number | undefined;

  override writeStructBegin(): void {
    super.writeStructBegin();
    this.#lastIds[this.depth] = 0;
  }

  writeFieldBegin(type: number, id: number): void {
    if (type === BOOL) this.#boolId = id;
    else this.#field(CODES[type] as number, id);
  }

  protected header(name: Uint8Array, type: number, id: number): void {
    this.#boolId = undefined;
    this.byte(PROTOCOL_ID);
    this.byte((type << 5) | VERSION);
    this.size(id);
    this.size(name.length);
    this.raw(name);
  }

  protected list(type: number, size: number): void {
    this.byte((Math.min(size, LONG_LIST) << 4) | (CODES[type] as number));
    if (size >= LONG_LIST) this.size(size);
  }

  protected map(keyType: number, valueType: number, size: number): void {
    this.size(size);
    if (size > 0) this.byte(((CODES[keyType] as number) << 4) | (CODES[valueType] as number));
  }

  protected bool(value: boolean): void {
    if (this.#boolId === undefined) return this.byte(value ? TRUE : FALSE);
    this.#field(value ? TRUE : FALSE, this.#boolId);
    this.#boolId = undefined;
  }

  protected i16(value: number): void {
    this.i32(value);
  }

  protected i32(value: number): void {
    this.size((value << 1) ^ (value >> 31));
  }

  protected i64(high: number, low: number): void {
    const sign = high >> 31;
    let upper = ((high << 1) | (low >>> 31)) ^ sign;
    let lower = (low << 1) ^ sign;
    for (; upper !== 0; upper >>>= 7) {
      this.byte(lower | 0x80);
      lower = (lower >>> 7) | (upper << 25);
    }
    this.size(lower);
  }

  protected double(value: number): void {
    const at = this.extend(8);
    this.view.setFloat64(at, value, true);
  }

  /** Writes the 32 bits of `count` as an unsigned varint. */
  protected size(count: number): void {
    const at = this.extend(5);
    this.end = this.#varintAt(at, count);
  }

  protected string(value: string): number {
    // Room for the length is guessed from the characters; where the bytes need more, the text moves up.
    const guessed = varintBytes(value.length);
    this.extend(guessed);
    const count = this.text(value);
    const needed = varintBytes(count);
    if (needed > guessed) {
      const textEnd = this.extend(needed - guessed);
      this.bytes.copyWithin(this.end - count, textEnd - count, textEnd);
    }
    this.#varintAt(this.end - count - needed, count);
    return count;
  }

  #field(code: number, id: number): void {
    const step = id - (this.#lastIds[this.depth] as number);
    this.#lastIds[this.depth] = id;
    if (step > 0 && step <= 15) return this.byte((step << 4) | code);
    this.byte(code);
    this.i32(id);
  }

  #varintAt(start: number, value: number): number {
    let at = start;
    let rest = value;
    for (; (rest & ~0x7f) !== 0; rest >>>= 7) this.bytes[at++] = rest | 0x80;
    this.bytes[at] = rest;
    return at + 1;
  }
}

export class CompactReader extends Reader {
  /** The last field id of the struct open at each depth. */
  readonly #lastIds: number[] = [];
  /** The code in the header of a boolean field whose value has yet to be read, or 0. */
  #boolCode = 0;

  readMessageBegin(): void {
    this.#boolCode = 0;
    const second = this.byte() === PROTOCOL_ID ? this.byte() : 0;
    if ((second & 0x1f) !== VERSION) throw new Error('it is not in the compact protocol');
    this.messageType = second >> 5;
    this.id = this.readLength();
    this.passName(this.readLength());
  }

  override readStructBegin(): void {
    super.readStructBegin();
    this.#lastIds[this.depth] = 0;
  }

  readTag(): number {
    const header = this.byte();
    const type = typeOf(header & 0xf);
    if (type === STOP) return STOP;
    const id = header >> 4 === 0 ? this.readI16() : (this.#lastIds[this.depth] as number) + (header >> 4);
    this.#lastIds[this.depth] = id;
    this.#boolCode = type === BOOL ? header & 0xf : 0;
    return tagOf(id, type);
  }

  readListBegin(): number {
    const header = this.byte();
    return this.list(typeOf(header & 0xf), header >> 4 === LONG_LIST ? this.readLength() : header >> 4);
  }

  readMapBegin(): number {
    const size = this.readLength();
    const types = size === 0 ? 0 : this.byte();
    return this.map(typeOf(types >> 4), typeOf(types & 0xf), size);
  }

  readBool(): boolean {
    const code = this.#boolCode || this.byte();
    this.#boolCode = 0;
    return code === TRUE;
  }

  readI16(): number {
    const value = this.readI32();
    if ((value << 16) >> 16 !== value) throw new Error(`it holds ${value} as an i16`);
    return value;
  }

  readI32(): number {
    const zigzag = this.readLength();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  readDouble(): number {
    return this.bytes.readDoubleLE(this.advance(8));
  }

  /** Reads an unsigned varint into 32 bits, so one of 2^31 or more comes out negative. */
  readLength(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.byte();
      if (shift === 28 && byte > 0xf) throw new Error('it holds a number of more than 32 bits');
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  loadI64(): void {
    let upper = 0;
    let lower = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = this.byte();
      if (shift === 63 && byte > 1) throw new Error('it holds a number of more than 64 bits');
      if (shift < 32) lower |= (byte & 0x7f) << shift;
      if (shift === 28) upper = (byte & 0x7f) >> 4;
      else if (shift > 28) upper |= (byte & 0x7f) << (shift - 32);
    }
    const sign = -(lower & 1);
    WORD.setInt32(0, (upper >>> 1) ^ sign);
    WORD.setInt32(4, ((lower >>> 1) | (upper << 31)) ^ sign);
  }
}
