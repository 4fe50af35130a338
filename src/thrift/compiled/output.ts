import { LIST, MAP, STRUCT } from '../wire/kinds.js';
import { expected, holdsProperties, lostKey, Mismatch } from '../wire/mismatch.js';
import { DECIMAL, type Writer } from '../wire/writer.js';

/** An open struct or container. */
interface Level {
  readonly type: number;
  /** What the caller gave for it, or undefined if that is not known, as for a default. */
  readonly given: Record<string | number, unknown> | undefined;
  /** A map's keys. */
  readonly keys: readonly string[] | undefined;
  /** The items begun so far. A map's keys and values both count. */
  count: number;
  field: string | undefined;
  readonly outer: Level | undefined;
}

/** The field, index or key of the item being written. */
function stepIn({ type, field, keys, count }: Level): string | number | undefined {
  return type === STRUCT ? field : type === LIST ? count - 1 : keys?.[(count - 1) >> 1];
}

function isArrayLike(value: unknown): value is Level['given'] {
  return Array.isArray(value) || ArrayBuffer.isView(value);
}

// The keys of a map reach us as text, whatever their type, so each scalar also takes its exact text.

function integer(value: unknown): unknown {
  return typeof value === 'bigint' || (typeof value === 'string' && DECIMAL.test(value)) ? Number(value) : value;
}

function double(value: unknown): unknown {
  return typeof value === 'string' && String(Number(value)) === value ? Number(value) : value;
}

function boolean(value: unknown): unknown {
  if (value === 'true' || value === 1) return true;
  return value === 'false' || value === 0 ? false : value;
}

/**
 * The protocol to which a compiler's module writes one call's arguments. Such code first copies them, and makes a
 * list of letters out of text, or an empty struct out of anything. So this follows the originals as the copy is written.
 */
export class OutputProtocol {
  readonly #writer: Writer;
  readonly #args: readonly unknown[];
  readonly #parameters: readonly string[];
  #level: Level | undefined;

  constructor(writer: Writer, parameters: readonly string[], args: readonly unknown[]) {
    this.#writer = writer;
    this.#args = args;
    this.#parameters = parameters;
  }

  /** Gives a mismatch the path of the value being written. */
  locate(mismatch: Mismatch): Mismatch {
    for (let level = this.#level; level !== undefined; level = level.outer) {
      const step = stepIn(level);
      if (step !== undefined) mismatch.path.unshift(step);
    }
    return mismatch;
  }

  writeStructBegin(): void {
    const original = this.#level && this.#original();
    const given = holdsProperties(original) ? original : this.#misfit('an object', original);
    this.#writer.writeStructBegin();
    this.#enter(STRUCT, given, undefined);
  }

  writeFieldBegin(name: string, type: number, id: number): void {
    (this.#level as Level).field = name;
    this.#writer.writeFieldBegin(type, id);
  }

  writeStructEnd(): void {
    this.#writer.writeStructEnd();
    this.#level = this.#level?.outer;
  }

  writeListBegin(type: number, size: unknown): void {
    const original = this.#original();
    const given = isArrayLike(original) ? original : this.#misfit('an array', original);
    if (typeof size !== 'number') throw new Mismatch('expected an array');
    this.#writer.writeListBegin(type, size);
    this.#enter(LIST, given, undefined);
  }

  writeSetBegin(type: number, size: unknown): void {
    this.writeListBegin(type, size);
  }

  writeMapBegin(keyType: number, valueType: number, size: number): void {
    const original = this.#original();
    const given = holdsProperties(original) ? original : this.#misfit('a plain object', original);
    const keys = given && Object.keys(given);
    if (keys !== undefined && keys.length > size) throw lostKey('the key "__proto__"');
    if (size > 0 && keyType >= STRUCT && keyType <= LIST) throw lostKey('a struct or a container as a key');
    this.#writer.writeMapBegin(keyType, valueType, size);
    this.#enter(MAP, keys?.length === size ? given : undefined, keys);
  }

  writeListEnd(): void {
    this.#writer.writeContainerEnd();
    this.#level = this.#level?.outer;
  }

  writeSetEnd(): void {
    this.writeListEnd();
  }

  writeMapEnd(): void {
    this.writeListEnd();
  }

  writeBool(value: unknown): void {
    this.#item().writeBool(boolean(value));
  }

  writeByte(value: unknown): void {
    this.#item().writeByte(integer(value));
  }

  writeI16(value: unknown): void {
    this.#item().writeI16(integer(value));
  }

  writeI32(value: unknown): void {
    this.#item().writeI32(integer(value));
  }

  writeI64(value: unknown): void {
    this.#item().writeI64(value);
  }

  writeDouble(value: unknown): void {
    this.#item().writeDouble(double(value));
  }

  writeString(value: unknown): void {
    if (typeof value === 'string' || !ArrayBuffer.isView(value)) this.#item().writeString(value);
    else this.writeBinary(value);
  }

  writeBinary(value: unknown): void {
    this.#item().writeBinary(value);
  }

  writeUuid(value: unknown): void {
    this.#item().writeUuid(value);
  }

  writeMessageBegin(): void {}
  writeMessageEnd(): void {}
  writeFieldEnd(): void {}
  writeFieldStop(): void {}
  incrementRecursionDepth(): void {}
  decrementRecursionDepth(): void {}
  flush(): void {}

  #item(): Writer {
    (this.#level as Level).count++;
    return this.#writer;
  }

  /** Begins an item that is a struct or a container, and gives what the caller passed for it, if that is known. */
  #original(): unknown {
    const level = this.#level as Level;
    const { type, given, outer } = level;
    const index = level.count++;
    if (outer === undefined) return this.#args[this.#parameters.indexOf(level.field as string)];
    return type === LIST ? given?.[index] : given?.[stepIn(level) as string];
  }

  /** An original that is not of the kind being written is a fault, unless it is unknown or a default stands for it. */
  #misfit(what: string, original: unknown): undefined {
    const isInContainer = this.#level?.type !== STRUCT && this.#level?.given !== undefined;
    if (isInContainer || (original !== undefined && original !== null)) throw expected(what, original);
  }

  #enter(type: number, given: Level['given'], keys: Level['keys']): void {
    this.#level = { type, given, keys, count: 0, field: undefined, outer: this.#level };
  }
}
