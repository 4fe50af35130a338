import { isUint8Array } from 'node:util/types';
import { ByteWriter } from '../../net/byte-writer.js';
import { MAX_DEPTH, STOP } from './kinds.js';
import { expected, Mismatch } from './mismatch.js';

export const DECIMAL = /^-?\d{1,19}$/;
const UUID_TEXT = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** Splits a bigint into its halves. */
const HALVES = new DataView(new ArrayBuffer(8));

function notInteger(value: unknown, bits: number): Mismatch {
  const bound = 2 ** (bits - 1);
  return expected(`a whole number from ${-bound} to ${bound - 1}`, value);
}

/** Checks and writes the values of a call, and leaves their layout to its subclass. A wrong one throws a `Mismatch`. */
export abstract class Writer extends ByteWriter {
  protected depth = 0;

  abstract writeFieldBegin(type: number, id: number): void;
  protected abstract header(name: Uint8Array, type: number, id: number): void;
  protected abstract list(type: number, size: number): void;
  protected abstract map(keyType: number, valueType: number, size: number): void;
  protected abstract bool(value: boolean): void;
  protected abstract i16(value: number): void;
  protected abstract i32(value: number): void;
  /** Takes the two halves as signed 32-bit numbers. */
  protected abstract i64(high: number, low: number): void;
  protected abstract double(value: number): void;
  protected abstract size(count: number): void;
  /** Gives the length of the text in bytes. */
  protected abstract string(value: string): number;

  writeMessageBegin(name: Uint8Array, type: number, id: number): void {
    this.depth = 0;
    this.header(name, type, id);
  }

  writeStructBegin(): void {
    this.#descend();
  }

  writeStructEnd(): void {
    this.byte(STOP);
    this.depth--;
  }

  /** Begins a list or a set. */
  writeListBegin(type: number, size: number): void {
    this.#descend();
    this.list(type, size);
  }

  writeMapBegin(keyType: number, valueType: number, size: number): void {
    this.#descend();
    this.map(keyType, valueType, size);
  }

  writeContainerEnd(): void {
    this.depth--;
  }

  writeBool(value: unknown): void {
    if (typeof value !== 'boolean') throw expected('true or false', value);
    this.bool(value);
  }

  writeByte(value: unknown): void {
    if (typeof value !== 'number' || (value << 24) >> 24 !== value) throw notInteger(value, 8);
    this.byte(value);
  }

  writeI16(value: unknown): void {
    if (typeof value !== 'number' || (value << 16) >> 16 !== value) throw notInteger(value, 16);
    this.i16(value);
  }

  writeI32(value: unknown): void {
    if (typeof value !== 'number' || (value | 0) !== value) throw notInteger(value, 32);
    this.i32(value);
  }

  writeI64(value: unknown): void {
    if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) {
      HALVES.setBigInt64(0, value);
      this.i64(HALVES.getInt32(0), HALVES.getInt32(4));
    } else if (Number.isSafeInteger(value)) this.i64(Math.floor((value as number) / 2 ** 32), (value as number) | 0);
    else if (typeof value === 'string' && DECIMAL.test(value)) this.writeI64(BigInt(value));
    else this.#int64(value);
  }

  writeDouble(value: unknown): void {
    if (typeof value !== 'number') throw expected('a number', value);
    this.double(value);
  }

  writeString(value: unknown): void {
    if (typeof value !== 'string') throw expected('text', value);
    if (this.string(value) !== value.length && !(value as string & { isWellFormed(): boolean }).isWellFormed()) {
      throw new Mismatch('the text holds half of a surrogate pair, which UTF-8 cannot carry');
    }
  }

  writeBinary(value: unknown): void {
    if (typeof value === 'string') return this.writeString(value);
    if (!isUint8Array(value)) throw expected('a Buffer, a Uint8Array or text', value);
    this.size(value.length);
    this.raw(value);
  }

  writeUuid(value: unknown): void {
    if (typeof value !== 'string' || !UUID_TEXT.test(value)) throw expected('a UUID', value);
    this.raw(Buffer.from(value.replaceAll('-', ''), 'hex'));
  }

  /** An `Int64` of node-int64, from any copy of that package. */
  #int64(value: unknown): void {
    const { buffer, offset } = (value ?? {}) as { buffer?: Partial<Buffer>; offset?: number };
    if (typeof offset !== 'number' || buffer?.readInt32BE === undefined) {
      throw expected('a 64-bit integer (a bigint, decimal text or a safe number)', value);
    }
    this.i64(buffer.readInt32BE(offset), buffer.readInt32BE(offset + 4));
  }

  #descend(): void {
    if (++this.depth > MAX_DEPTH) throw new Mismatch(`it is nested more than ${MAX_DEPTH} deep, or holds itself`);
  }
}
