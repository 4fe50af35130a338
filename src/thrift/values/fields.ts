// The fields of a struct, a union, an exception, a call's arguments or its reply.
import { suggest } from '../../base/text.js';
import type { Field } from '../idl/schema.js';
import { STOP, tagOf, typeIn } from '../wire/kinds.js';
import { expected, holdsProperties, Mismatch, within } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';
import { ownOrGetter } from './properties.js';
import type { ValueCodec } from './scalars.js';

export class FieldCodec {
  readonly name: string;
  readonly id: number;
  readonly tag: number;
  readonly codec: ValueCodec;
  /** Objects inherit a property of this name, which is not the field's value. */
  readonly isShadowed: boolean;
  readonly #isRequired: boolean;
  readonly #makeDefault: (() => unknown) | undefined;

  /** `inherited` is what the objects that hold this field inherit from. */
  constructor(
    { name, id, presence }: Field,
    codec: ValueCodec,
    makeDefault: (() => unknown) | undefined,
    inherited: object,
  ) {
    this.name = name;
    this.id = id;
    this.tag = tagOf(id, codec.type);
    this.codec = codec;
    this.isShadowed = name in inherited;
    this.#isRequired = presence === 'required';
    this.#makeDefault = makeDefault;
  }

  /** Whether anything is to be done when it is absent. */
  get hasFallback(): boolean {
    return this.#isRequired || this.#makeDefault !== undefined;
  }

  /** What stands in for it when it is absent. A default is made anew, since its holder may change it. */
  fallback(): unknown {
    if (this.#makeDefault !== undefined || !this.#isRequired) return this.#makeDefault?.();
    throw within(this.name, new Mismatch('it is required, but missing'));
  }

  valueIn(source: Record<string, unknown>): unknown {
    return this.isShadowed ? ownOrGetter(source, this.name) : source[this.name];
  }

  /** Writes nothing for undefined. */
  write(writer: Writer, value: unknown): void {
    if (value === undefined) return;
    writer.writeFieldBegin(this.codec.type, this.id);
    try {
      this.codec.write(writer, value);
    } catch (error) {
      throw within(this.name, error);
    }
  }
}

export class Fields {
  readonly owner: string;
  readonly all: readonly FieldCodec[];
  readonly #names: readonly string[];
  readonly #known: ReadonlySet<string>;
  readonly #byTag: ReadonlyMap<number, FieldCodec>;

  constructor(owner: string, all: readonly FieldCodec[]) {
    this.owner = owner;
    this.all = all;
    this.#names = all.map(({ name }) => name);
    this.#known = new Set(this.#names);
    this.#byTag = new Map(all.map((field) => [field.tag, field]));
  }

  /**
   * Reads a struct, and gives each of its fields to `found`. As Thrift's rules for changing an interface ask,
   * one with an unknown id or another type is passed over; `skipped` gets its tag.
   */
  read(reader: Reader, found: (field: FieldCodec, value: unknown) => void, skipped?: (tag: number) => void): void {
    reader.readStructBegin();
    for (let tag; (tag = reader.readTag()) !== STOP; ) {
      const field = this.#byTag.get(tag);
      if (field === undefined) {
        reader.skip(typeIn(tag));
        skipped?.(tag);
        continue;
      }
      try {
        found(field, field.codec.read(reader));
      } catch (error) {
        throw within(field.name, error);
      }
    }
    reader.readEnd();
  }

  nameOf(tag: number): string | undefined {
    return this.#byTag.get(tag)?.name;
  }

  /** Checks that a value is an object, and that none of its properties would be dropped. */
  check(value: unknown): Record<string, unknown> {
    if (!holdsProperties(value)) throw expected(`an object with the fields of ${this.owner}`, value);
    const names = this.#names;
    let index = 0;
    for (const key in value) if (key !== names[index++] && !this.#known.has(key)) this.#checkStray(value, key);
    return value;
  }

  /** An instance of a class may keep what its getters give in properties such as `_id`. */
  #checkStray(value: Record<string, unknown>, key: string): void {
    const prototype = Object.getPrototypeOf(value);
    const isPrivate = key.startsWith('_') && prototype !== null && Object.getPrototypeOf(prototype) !== null;
    if (isPrivate || !Object.hasOwn(value, key) || value[key] === undefined) return;
    throw within(key, new Mismatch(`${this.owner} has no such field${suggest(key, this.#names)}`));
  }
}
