import {
  Catalog,
  type Field,
  type Int64Form,
  type Literal,
  type Schema,
  type Shape,
  type Struct,
  type Type,
} from '../idl/schema.js';
import { LIST, SET } from '../wire/kinds.js';
import { ListCodec, ObjectMapCodec, PairMapCodec } from './containers.js';
import { FieldCodec, Fields } from './fields.js';
import { ownOrGetter, setProperty } from './properties.js';
import { enumCodec, I64_AS_TEXT, SCALARS, type ValueCodec } from './scalars.js';
import { type ExceptionClass, exceptionCoding, lazyCodec, structCoding, unionCoding } from './structs.js';

/** The codecs, exception classes and constant values of one schema. */
export class Codecs {
  readonly catalog: Catalog;
  readonly #int64: Int64Form;
  readonly #named = new Map<string, ValueCodec>();
  readonly #classes = new Map<Struct, ExceptionClass>();

  constructor({ definitions, int64 }: Pick<Schema, 'definitions' | 'int64'>) {
    this.catalog = new Catalog(definitions);
    this.#int64 = int64;
  }

  of(type: Type): ValueCodec {
    if (typeof type === 'string' || !('ref' in type)) return this.#build(this.catalog.shapeOf(type));
    let codec = this.#named.get(type.ref);
    if (codec === undefined) {
      const definition = this.catalog.get(type.ref);
      codec = definition.kind === 'typedef' ? this.of(definition.type) : this.#build(this.catalog.shapeOf(type));
      this.#named.set(type.ref, codec);
    }
    return codec;
  }

  fields(owner: string, fields: readonly Field[], inherited: object = Object.prototype): Fields {
    const codecs = fields.map((field) => new FieldCodec(field, this.of(field.type), this.#defaultOf(field), inherited));
    return new Fields(owner, codecs);
  }

  /** A new value, as it would come back from a server. */
  valueOf(type: Type, literal: Literal): unknown {
    const shape = this.catalog.shapeOf(type);
    switch (shape.kind) {
      case 'i64':
        return this.#int64 === 'bigint' ? BigInt(literal as string) : literal;
      case 'double':
        return Number(literal);
      case 'binary':
        return Buffer.from(literal as string);
      case 'list':
      case 'set':
        return (literal as Literal[]).map((item) => this.valueOf(shape.element, item));
      case 'map': {
        const entries = literal as [Literal, Literal][];
        const pairs = entries.map(([key, value]) => [this.valueOf(shape.key, key), this.valueOf(shape.value, value)]);
        return this.catalog.isPropertyKey(shape.key) ? Object.fromEntries(pairs) : pairs;
      }
      case 'struct':
      case 'union':
      case 'exception':
        return this.#structOf(shape, new Map(literal as [string, Literal][]));
      default:
        return literal;
    }
  }

  exceptionClass(definition: Struct): ExceptionClass {
    let Exception = this.#classes.get(definition);
    if (Exception === undefined) this.#classes.set(definition, (Exception = this.#defineException(definition)));
    return Exception;
  }

  #build(shape: Shape): ValueCodec {
    switch (shape.kind) {
      case 'list':
      case 'set':
        return new ListCodec(shape.kind === 'list' ? LIST : SET, this.of(shape.element));
      case 'map': {
        const Codec = this.catalog.isPropertyKey(shape.key) ? ObjectMapCodec : PairMapCodec;
        return new Codec(this.of(shape.key), this.of(shape.value));
      }
      case 'enum':
        return enumCodec(shape);
      case 'struct':
        return lazyCodec(() => structCoding(this.fields(shape.name, shape.fields)));
      case 'union':
        return lazyCodec(() => unionCoding(this.fields(shape.name, shape.fields)));
      case 'exception':
        return lazyCodec(() =>
          exceptionCoding(this.fields(shape.name, shape.fields, Error.prototype), this.exceptionClass(shape)),
        );
      default:
        return shape.kind === 'i64' && this.#int64 === 'string' ? I64_AS_TEXT : SCALARS[shape.kind];
    }
  }

  #defaultOf({ type, default: literal }: Field): (() => unknown) | undefined {
    return literal === undefined ? undefined : () => this.valueOf(type, literal);
  }

  #structOf(definition: Struct, literals: ReadonlyMap<string, Literal>): unknown {
    const struct = {};
    for (const { name, type } of definition.fields) {
      const literal = literals.get(name);
      if (literal !== undefined) setProperty(struct, name, this.valueOf(type, literal));
      else if (definition.kind !== 'union') setProperty(struct, name, undefined);
    }
    return definition.kind === 'exception' ? new (this.exceptionClass(definition))(struct) : struct;
  }

  #defineException({ name, fields }: Struct): ExceptionClass {
    const defaults = fields.map((field) => [field.name, this.#defaultOf(field)] as const);
    class Exception extends Error {
      constructor(given: Record<string, unknown> = {}) {
        super(typeof given.message === 'string' ? given.message : undefined);
        for (const [key, makeDefault] of defaults) {
          const value = ownOrGetter(given, key) ?? makeDefault?.();
          // An error keeps its `name` and `message`, even where a field so named is absent.
          if (value === undefined && (key === 'name' || key === 'message')) continue;
          Object.defineProperty(this, key, { value, enumerable: true, writable: true, configurable: true });
        }
      }
    }
    Object.defineProperty(Exception, 'name', { value: name });
    Object.defineProperty(Exception.prototype, 'name', { value: name, writable: true, configurable: true });
    return Exception;
  }
}
