import type { AddressRules } from './address.js';

/** An option as plain data. The checker and the config file's JSON Schema both read these. */
export type Spec = {
  help: string;
  default?: unknown;
  required?: boolean;
  /** It cannot change while the service runs, so a reload that changes it is refused. */
  fixed?: boolean;
  /** Why this value cannot go with the options beside it, if it cannot. Asked only once they have all passed. */
  conflict?(value: unknown, siblings: Readonly<Record<string, unknown>>): string | undefined;
} & (
  | NumberSpec
  | { kind: 'boolean' }
  /** A `path` in a config file is relative to that file. */
  | { kind: 'string' | 'path' }
  | { kind: 'choice'; choices: readonly string[] }
  | ({ kind: 'address' } & AddressRules)
  /** Only code can give a `function`; `any` is passed on unchecked. */
  | { kind: 'function' | 'any' }
  | ListSpec
  | ObjectSpec
  | VariantSpec
  | ModuleSpec
  | MapSpec
);

export type Table = Readonly<Record<string, Spec>>;

export interface NumberSpec {
  kind: 'integer' | 'number';
  min: number;
  max?: number;
  /** `Infinity`, or the word `off`, turns it off; both are read as `Infinity`. */
  off?: boolean;
  /** The key beside it that it may not exceed. */
  atMost?: string;
}

/** One item may stand for a list of one, and comma-separated text for a list of texts. */
export interface ListSpec {
  kind: 'list';
  items: Spec;
  nonEmpty?: boolean;
}

export interface ObjectSpec {
  kind: 'object';
  fields: Table;
  /** Text in place of the object is the value of this field. */
  shorthand?: string;
  /** `true` stands for an empty object, and `false` for none. */
  orBoolean?: boolean;
}

/** An object whose `type` says which table its other keys follow. */
export interface VariantSpec {
  kind: 'variant';
  variants: Readonly<Record<string, Table>>;
}

/** An object in code. A config file gives the path of a module whose default export it is. */
export interface ModuleSpec {
  kind: 'module';
  fields: Table;
}

export interface MapSpec {
  kind: 'map';
  keys: Spec;
  values: Spec;
}

/** A table with some defaults changed. */
export function withDefaults(table: Table, defaults: Readonly<Record<string, unknown>>): Table {
  return Object.fromEntries(
    Object.entries(table).map(([key, spec]) => [key, key in defaults ? { ...spec, default: defaults[key] } : spec]),
  );
}
