// An interface as plain data, with every name resolved. Modules from `millpond generate` hold this as JSON, and users
// commit them: a change that an older module would not survive needs a new version, and the old one must still load.

export const SCHEMA_VERSION = 1;

export const BASE_TYPES = ['bool', 'i8', 'i16', 'i32', 'i64', 'double', 'string', 'binary', 'uuid'] as const;
export type BaseType = (typeof BASE_TYPES)[number];

/** A `ref` is the `keyOf` a definition. */
export type Type = BaseType | { list: Type } | { set: Type } | { map: [Type, Type] } | { ref: string };

/**
 * A constant or a default. An i64 or a double is decimal text, since JSON cannot hold them all.
 * A map is a list of `[key, value]`, and a struct a list of `[name, value]`.
 */
export type Literal = boolean | number | string | Literal[];

/** How an i64 comes back. */
export type Int64Form = 'bigint' | 'string';

interface Named {
  name: string;
  doc?: string | undefined;
}

export interface Field extends Named {
  id: number;
  type: Type;
  presence?: 'required' | 'optional' | undefined;
  default?: Literal | undefined;
}

export interface Member extends Named {
  value: number;
}

export interface Signature extends Named {
  parameters: Field[];
  /** Absent for `void`. */
  returns?: Type | undefined;
  throws: Field[];
  oneway?: true | undefined;
}

interface Placed extends Named {
  /** The name of the included file that defines it. Absent in the main file. */
  file?: string | undefined;
}

export interface Typedef extends Placed {
  kind: 'typedef';
  type: Type;
}

export interface Constant extends Placed {
  kind: 'const';
  type: Type;
  value: Literal;
}

export interface Enum extends Placed {
  kind: 'enum';
  members: Member[];
}

export interface Struct extends Placed {
  kind: 'struct' | 'union' | 'exception';
  fields: Field[];
}

export interface Service extends Placed {
  kind: 'service';
  /** The `keyOf` another service. */
  extends?: string | undefined;
  methods: Signature[];
}

export type Definition = Typedef | Constant | Enum | Struct | Service;

export interface Schema {
  version: number;
  int64: Int64Form;
  /** The names of the included files. */
  includes: string[];
  definitions: Definition[];
}

export function keyOf({ file, name }: Placed): string {
  return file === undefined ? name : `${file}.${name}`;
}

/** What a type is, once typedefs and references have been followed. */
export type Shape =
  | { kind: BaseType }
  | { kind: 'list' | 'set'; element: Type }
  | { kind: 'map'; key: Type; value: Type }
  | Enum
  | Struct;

const TEXT_KEYS = new Set<Shape['kind']>(['string', 'i8', 'i16', 'i32', 'i64', 'enum', 'bool', 'uuid']);

/** Looks up the types and services of one schema. */
export class Catalog {
  readonly #byKey: Map<string, Definition>;

  constructor(definitions: readonly Definition[]) {
    // A constant may share its name with a struct, and nothing refers to one.
    const referable = definitions.filter(({ kind }) => kind !== 'const');
    this.#byKey = new Map(referable.map((definition) => [keyOf(definition), definition]));
  }

  get(key: string): Definition {
    return this.#byKey.get(key) as Definition;
  }

  shapeOf(type: Type): Shape {
    if (typeof type === 'string') return { kind: type };
    if ('list' in type) return { kind: 'list', element: type.list };
    if ('set' in type) return { kind: 'set', element: type.set };
    if ('map' in type) return { kind: 'map', key: type.map[0], value: type.map[1] };
    const definition = this.get(type.ref) as Typedef | Enum | Struct;
    return definition.kind === 'typedef' ? this.shapeOf(definition.type) : definition;
  }

  /** Whether a map with such keys is a plain object. Any other is an array of pairs. */
  isPropertyKey(type: Type): boolean {
    return TEXT_KEYS.has(this.shapeOf(type).kind);
  }

  /** A service's methods by name, inherited ones included. */
  methodsOf(service: Service): Map<string, Signature> {
    const methods = service.extends === undefined ? new Map() : this.methodsOf(this.get(service.extends) as Service);
    for (const method of service.methods) methods.set(method.name, method);
    return methods;
  }
}
