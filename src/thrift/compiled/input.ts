import { isUtf8 } from 'node:buffer';
import type { Int64Form } from '../idl/schema.js';
import {
  BOOL,
  BYTE,
  DOUBLE,
  EXCEPTION,
  I16,
  I32,
  I64,
  idIn,
  LIST,
  MAP,
  SET,
  STRING,
  STRUCT,
  typeIn,
  UUID,
} from '../wire/kinds.js';
import { lostKey, wrongElements } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import { ExactInt64 } from './int64.js';

/** An open struct or container. A map's keys and values alternate, so they are its even and odd items. */
interface Level {
  readonly type: number;
  readonly even: number;
  readonly odd: number;
  /** The items begun so far, or in a struct the id of the field being read. */
  count: number;
  readonly outer: Level | undefined;
}

/**
 * The protocol from which a compiler's module reads one reply. Such code trusts the types of elements and makes
 * every key into a property name, so this follows it and stops it where a value would come out wrong.
 */
export class InputProtocol {
  /** The id of a struct that the reply holds in place of a result, and that the module passed over. */
  unknownException: number | undefined;
  readonly #reader: Reader;
  readonly #int64: Int64Form | undefined;
  /** What the `Begin` methods give. Generated code takes it apart at once. */
  readonly #begun = { ftype: 0, fid: 0, etype: 0, ktype: 0, vtype: 0, size: 0 };
  #level: Level | undefined;

  constructor(reader: Reader, int64: Int64Form | undefined) {
    this.#reader = reader;
    this.#int64 = int64;
  }

  /** Where reading has come to. Generated code does not say its fields' names. */
  get place(): string | undefined {
    const ids: number[] = [];
    for (let level = this.#level; level?.outer; level = level.outer)
      if (level.type === STRUCT) ids.unshift(level.count);
    return ids.length === 0 ? undefined : `field ${ids.join('.')}`;
  }

  readStructBegin(): void {
    this.#item(STRUCT).readStructBegin();
    this.#enter(STRUCT, 0, 0);
  }

  readFieldBegin(): { ftype: number; fid: number } {
    const tag = this.#reader.readTag();
    const begun = this.#begun;
    begun.ftype = typeIn(tag);
    begun.fid = (this.#level as Level).count = idIn(tag);
    return begun;
  }

  readListBegin(): { etype: number; size: number } {
    const begun = this.#begun;
    begun.size = this.#item(LIST).readListBegin();
    begun.etype = this.#reader.elementType;
    this.#enter(LIST, begun.etype, begun.etype);
    return begun;
  }

  readSetBegin(): { etype: number; size: number } {
    return this.readListBegin();
  }

  readMapBegin(): { ktype: number; vtype: number; size: number } {
    const begun = this.#begun;
    begun.size = this.#item(MAP).readMapBegin();
    begun.ktype = this.#reader.keyType;
    begun.vtype = this.#reader.elementType;
    if (begun.size > 0 && begun.ktype >= STRUCT && begun.ktype <= LIST)
      throw lostKey('a struct or a container as a key');
    this.#enter(MAP, begun.ktype, begun.vtype);
    return begun;
  }

  readStructEnd(): void {
    this.#leave();
  }

  readListEnd(): void {
    this.#leave();
  }

  readSetEnd(): void {
    this.#leave();
  }

  readMapEnd(): void {
    this.#leave();
  }

  readBool(): boolean {
    return this.#item(BOOL).readBool();
  }

  readByte(): number {
    return this.#item(BYTE).readByte();
  }

  readI16(): number {
    return this.#item(I16).readI16();
  }

  readI32(): number {
    return this.#item(I32).readI32();
  }

  readI64(): unknown {
    const reader = this.#item(I64);
    if (this.#int64 === undefined) return ExactInt64.read(reader);
    return this.#int64 === 'bigint' ? reader.readBigInt() : reader.readDecimal();
  }

  readDouble(): number {
    return this.#item(DOUBLE).readDouble();
  }

  readString(): string {
    const reader = this.#item(STRING);
    // A garbled account of a server's failure is better than none.
    if (reader.messageType === EXCEPTION) return reader.text(reader.readLength());
    const text = reader.readString();
    if (this.#isKey()) this.#checkKey(text);
    return text;
  }

  readBinary(): Buffer {
    const bytes = this.#item(STRING).readBinary();
    if (!this.#isKey()) return bytes;
    if (!isUtf8(bytes)) throw lostKey('a binary key that is not UTF-8');
    this.#checkKey(bytes.toString());
    return bytes;
  }

  readUuid(): string {
    return this.#item(UUID).readUuid();
  }

  skip(type: number): void {
    const { outer, count: id } = this.#level as Level;
    if (outer === undefined && type === STRUCT && id !== 0) this.unknownException = id;
    this.#reader.skip(type);
  }

  readFieldEnd(): void {}
  readMessageEnd(): void {}
  incrementRecursionDepth(): void {}
  decrementRecursionDepth(): void {}

  /** Checks that what comes next is of the type about to be read. A list and a set are laid out alike. */
  #item(type: number): Reader {
    const level = this.#level;
    if (level !== undefined && level.type !== STRUCT) {
      const sent = level.count++ & 1 ? level.odd : level.even;
      if (sent !== type && !(sent === SET && type === LIST)) throw wrongElements(type, sent);
    }
    return this.#reader;
  }

  #isKey(): boolean {
    const { type, count } = this.#level as Level;
    return type === MAP && (count & 1) === 1;
  }

  #checkKey(key: string): void {
    if (key === '__proto__') throw lostKey('the key "__proto__"');
  }

  #enter(type: number, even: number, odd: number): void {
    this.#level = { type, even, odd, count: 0, outer: this.#level };
  }

  #leave(): void {
    this.#reader.readEnd();
    this.#level = this.#level?.outer;
  }
}
