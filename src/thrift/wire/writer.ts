import { isUint8Array } from 'node:util/types';
import { kindOf } from '../../base/text.js';
import { ByteWriter } from '../../net/byte-writer.js';
import { LIST, MAX_DEPTH, STOP, STRUCT } from './kinds.js';

const DECIMAL = /^-?\d{1,19}$/;
const UUID_TEXT = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Throws for an argument that its type cannot hold. Text is never shown, since it may be a secret. */
function refuse(expected: string, value: unknown): never {
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  throw new TypeError(`expected ${expected}, not ${isNumber ? value : kindOf(value)}`);
}

/** The keys of a map reach us as text, whatever their type, so each scalar also takes its exact text. */
function integer(value: unknown, bits: number): number {
  const isExact = typeof value === 'bigint' || (typeof value === 'string' && DECIMAL.test(value));
  const number = isExact ? Number(value) : value;
  const bound = 2 ** (bits - 1);
  if (typeof number === 'number' && Number.isInteger(number) && number >= -bound && number < bound) return number;
  return refuse(`a whole number from ${-bound} to ${bound - 1}`, value);
}

function double(value: unknown): number {
  if (typeof value === 'string' && String(Number(value)) === value) return Number(value);
  return refuse('a number', value);
}

function boolean(value: unknown): boolean {
  if (value === 'true' || value === 1) return true;
  return value === 'false' || value === 0 ? false : refuse('true or false', value);
}

/** The protocol that generated code writes a call to. It checks each value, and leaves the layout to its subclass. */
export abstract class Writer extends ByteWriter {
  /** The field last begun, for error messages. */
  fieldName: string | undefined;
  /** The message holds a container with nothing in it. */
  wroteEmpty = false;
  protected depth = 0;
  #name: Uint8Array = new Uint8Array(0);
  #id = 0;

  abstract writeFieldBegin(name: string, type: number, id: number): void;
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
  protected abstract string(value: string): void;

  /** Starts a message. Its name and id are these, whatever generated code says. */
  open(name: Uint8Array, id: number): void {
    this.#name = name;
    this.#id = id;
    this.depth = 0;
    this.fieldName = undefined;
    this.wroteEmpty = false;
  }

  writeMessageBegin(_name: string, type: number): void {
    this.header(this.#name, type, this.#id);
  }

  writeStructBegin(): void {
    this.#descend();
  }

  writeFieldStop(): void {
    this.byte(STOP);
  }

  writeListBegin(type: number, size: unknown): void {
    this.#descend();
    if (typeof size !== 'number') throw new TypeError('expected an array');
    if (size === 0) this.wroteEmpty = true;
    this.list(type, size);
  }

  writeSetBegin(type: number, size: unknown): void {
    this.writeListBegin(type, size);
  }

  writeMapBegin(keyType: number, valueType: number, size: number): void {
    this.#descend();
    if (size === 0) this.wroteEmpty = true;
    // Generated code holds each key as text, and would send a list of that text's letters.
    else if (keyType >= STRUCT && keyType <= LIST)
      throw new TypeError('a key of a map cannot be a struct or a container');
    this.map(keyType, valueType, size);
  }

  writeStructEnd(): void {
    this.depth--;
  }

  writeListEnd(): void {
    this.depth--;
  }

  writeSetEnd(): void {
    this.depth--;
  }

  writeMapEnd(): void {
    this.depth--;
  }

  writeBool(value: unknown): void {
    this.bool(typeof value === 'boolean' ? value : boolean(value));
  }

  writeByte(value: unknown): void {
    this.byte(typeof value === 'number' && (value << 24) >> 24 === value ? value : integer(value, 8));
  }

  writeI16(value: unknown): void {
    this.i16(typeof value === 'number' && (value << 16) >> 16 === value ? value : integer(value, 16));
  }

  writeI32(value: unknown): void {
    this.i32(typeof value === 'number' && (value | 0) === value ? value : integer(value, 32));
  }

  writeI64(value: unknown): void {
    if (Number.isSafeInteger(value)) return this.i64(Math.floor((value as number) / 2 ** 32), (value as number) | 0);
    const { buffer, offset } = (value ?? {}) as { buffer?: Partial<Buffer>; offset?: number };
    if (typeof offset === 'number' && buffer?.readInt32BE !== undefined) {
      return this.i64(buffer.readInt32BE(offset), buffer.readInt32BE(offset + 4));
    }
    const big = typeof value === 'string' && DECIMAL.test(value) ? BigInt(value) : value;
    if (typeof big !== 'bigint' || BigInt.asIntN(64, big) !== big) {
      refuse('a 64-bit integer (a bigint, a safe number, decimal text or an Int64)', value);
    }
    this.i64(Number(big >> 32n), Number(BigInt.asIntN(32, big)));
  }

  writeDouble(value: unknown): void {
    this.double(typeof value === 'number' ? value : double(value));
  }

  writeString(value: unknown): void {
    if (typeof value !== 'string') return this.#bytes(value, 'text');
    const { length } = this;
    this.string(value);
    // Only text that is not ASCII grows by more than its length prefix, and a lone surrogate grows by two bytes.
    if (this.length - length > value.length + 2 && !(value as string & { isWellFormed(): boolean }).isWellFormed()) {
      throw new TypeError('the text holds half of a surrogate pair, which UTF-8 cannot carry');
    }
  }

  writeBinary(value: unknown): void {
    // As in the stock client, text stands for one byte a character.
    const isByteText = typeof value === 'string' && !/[\u0100-\uffff]/.test(value);
    this.#bytes(isByteText ? Buffer.from(value, 'latin1') : value, 'a Buffer or Uint8Array');
  }

  writeUuid(value: unknown): void {
    if (typeof value !== 'string' || !UUID_TEXT.test(value)) refuse('a UUID', value);
    this.raw(Buffer.from(value.replaceAll('-', ''), 'hex'));
  }

  writeFieldEnd(): void {}
  writeMessageEnd(): void {}
  incrementRecursionDepth(): void {}
  decrementRecursionDepth(): void {}
  flush(): void {}

  #bytes(value: unknown, expected: string): void {
    if (!isUint8Array(value)) refuse(expected, value);
    this.size(value.length);
    this.raw(value);
  }

  #descend(): void {
    if (++this.depth > MAX_DEPTH) throw new TypeError(`it is nested more than ${MAX_DEPTH} deep, or holds itself`);
  }
}
