// The TypeScript types of a schema. Each comes in two forms: what comes back, and the wider one that may be passed.
import {
  type BaseType,
  Catalog,
  type Definition,
  type Field,
  keyOf,
  type Schema,
  type Signature,
  type Struct,
  type Type,
} from '../idl/schema.js';
import { Names, parameterName } from './names.js';

const RESULTS: Record<Exclude<BaseType, 'i64'>, string> = {
  bool: 'boolean',
  i8: 'number',
  i16: 'number',
  i32: 'number',
  double: 'number',
  string: 'string',
  binary: 'Buffer',
  uuid: 'string',
};
const INPUTS: Record<BaseType, string> = { ...RESULTS, i64: 'bigint | number | string', binary: 'Uint8Array | string' };
const ERROR_PROPERTIES = ['name', 'message', 'stack', 'cause'];

/** Each module has its own copy of those that it uses, so that it relies on little of this package. */
export const HELPERS = {
  $List: 'export type $List<Element> = readonly Element[] | ReadonlySet<Element>;',
  $Map: `export type $Map<Key, Value> =
  | { readonly [Name in Key extends boolean ? \`\${Key}\` : Key & (string | number)]?: Value }
  | ReadonlyMap<Key, Value>;`,
  $Pairs: 'export type $Pairs<Key, Value> = readonly (readonly [Key, Value])[] | ReadonlyMap<Key, Value>;',
  $OneOf: `/** A union with exactly one of its members. */
export type $OneOf<Members> = {
  [Name in keyof Members]: { [Own in Name]: Members[Own] } & { [Other in Exclude<keyof Members, Name>]?: undefined };
}[keyof Members];`,
  $Unknown: `/** A union that came back with a member that this file does not have. */
export type $Unknown<Names extends string> = { [Name in Names]?: undefined } & { readonly $unknown: undefined };`,
};

/** A comment's text cannot end it, since it came out of one. */
export function documented(doc: string | undefined, code: string): string {
  if (doc === undefined) return code;
  if (!doc.includes('\n')) return `/** ${doc} */\n${code}`;
  const lines = doc.split('\n').map((line) => ` * ${line}`.trimEnd());
  return `/**\n${lines.join('\n')}\n */\n${code}`;
}

export function block(lines: readonly string[]): string {
  return lines.length === 0 ? '{}' : `{\n${lines.join('\n').replace(/^/gm, '  ')}\n}`;
}

/** In a type, a bare `new` would declare a constructor. */
function property(name: string): string {
  return /^[a-z_]\w*$/i.test(name) && name !== 'new' ? name : JSON.stringify(name);
}

function arrayOf(element: string): string {
  return /^[\w$]+(\[\])*$/.test(element) ? `${element}[]` : `(${element})[]`;
}

export class Typings {
  readonly names: Names;
  readonly #catalog: Catalog;
  readonly #i64: string;

  constructor({ definitions, int64 }: Schema) {
    this.names = new Names(definitions);
    this.#catalog = new Catalog(definitions);
    this.#i64 = int64;
  }

  /** The types that a definition declares. */
  typesOf(definition: Definition): string[] {
    const [name, input] = [this.names.of(keyOf(definition)), this.names.inputOf(keyOf(definition))];
    switch (definition.kind) {
      case 'const':
        return [];
      case 'typedef':
        return [`type ${name} = ${this.#result(definition.type)};`, `type ${input} = ${this.#input(definition.type)};`];
      case 'enum': {
        const members = definition.members.map((member) => JSON.stringify(member.name));
        return [`type ${name} = number;`, `type ${input} = ${['number', ...members].join(' | ')};`];
      }
      case 'service': {
        const methods = [...this.#catalog.methodsOf(definition).values()];
        return [`interface ${name} ${block(methods.map((method) => this.#method(method)))}`];
      }
      case 'union':
        return this.#union(definition, name, input);
      default:
        return this.#struct(definition, name, input);
    }
  }

  /** The type of the value that a definition exports, if it exports one. */
  valueTypeOf(definition: Definition): string | undefined {
    const key = keyOf(definition);
    switch (definition.kind) {
      case 'const':
        return this.#result(definition.type);
      case 'enum':
        return block(
          definition.members.map(({ name, value, doc }) => documented(doc, `readonly ${property(name)}: ${value};`)),
        );
      case 'exception':
        return `new (fields?: ${this.names.inputOf(key)}) => ${this.names.of(key)}`;
      case 'service':
        return `$millpond.ServiceDefinition<${this.names.of(key)}>`;
      default:
        return undefined;
    }
  }

  #struct({ kind, fields }: Struct, name: string, input: string): string[] {
    const isError = kind === 'exception';
    const declare = (field: Field, typing: string): string =>
      documented(field.doc, `${property(field.name)}${typing};`);
    const results = fields.map((field) => declare(field, this.#resultTyping(field, isError)));
    const inputs = fields.map((field) => declare(field, this.#inputTyping(field)));
    const replaced = fields.filter((field) => ERROR_PROPERTIES.includes(field.name)).map((field) => `'${field.name}'`);
    const base = replaced.length === 0 ? 'Error' : `Omit<Error, ${replaced.join(' | ')}>`;
    // An empty interface would take any value at all.
    const body = inputs.length === 0 ? '{ $noFields?: undefined }' : block(inputs);
    return [`interface ${name} ${isError ? `extends ${base} ` : ''}${block(results)}`, `interface ${input} ${body}`];
  }

  /** What follows a field's name. */
  #resultTyping(field: Field, isError: boolean): string {
    const type = this.#result(field.type);
    if (field.presence === 'required' || field.default !== undefined) return `: ${type}`;
    // Where these are absent, an error has its own.
    if (isError && (field.name === 'name' || field.name === 'message'))
      return type === 'string' ? ': string' : `: ${type} | string`;
    return `?: ${type} | undefined`;
  }

  #inputTyping(field: Field): string {
    const type = this.#input(field.type);
    if (field.presence === 'required' && field.default === undefined) return `: ${type}`;
    // TypeScript sees `toString` and the like on every object, even where the field is left out.
    return `?: ${type} | null | undefined${field.name in Object.prototype ? ' | Function' : ''}`;
  }

  #union({ fields }: Struct, name: string, input: string): string[] {
    const unknown = `$Unknown<${fields.map((field) => `'${field.name}'`).join(' | ') || 'never'}>`;
    const oneOf = (typeOf: (type: Type) => string): string => {
      const members = fields.map((field) => documented(field.doc, `${property(field.name)}: ${typeOf(field.type)};`));
      return `$OneOf<${block(members)}> | ${unknown}`;
    };
    return [
      `type ${name} = ${oneOf((type) => this.#result(type))};`,
      `type ${input} = ${oneOf((type) => this.#input(type))};`,
    ];
  }

  #method({ name, doc, parameters, returns }: Signature): string {
    const mayBeAbsent = (field: Field): boolean => field.presence === 'optional' || field.default !== undefined;
    const lastNeeded = parameters.findLastIndex((field) => !mayBeAbsent(field));
    const list = parameters.map((field, index) => {
      const comment = field.doc === undefined ? '' : `/** ${field.doc.replaceAll('\n', ' ')} */ `;
      const type = `${this.#input(field.type)}${mayBeAbsent(field) ? ' | null | undefined' : ''}`;
      return `${comment}${parameterName(field.name)}${index > lastNeeded ? '?' : ''}: ${type}`;
    });
    return documented(
      doc,
      `${property(name)}(${list.join(', ')}): Promise<${returns ? this.#result(returns) : 'void'}>;`,
    );
  }

  #result(type: Type): string {
    if (typeof type === 'string') return type === 'i64' ? this.#i64 : RESULTS[type];
    if ('ref' in type) return this.names.of(type.ref);
    if (!('map' in type)) return arrayOf(this.#result('list' in type ? type.list : type.set));
    const [key, value] = [type.map[0], this.#result(type.map[1])];
    if (!this.#catalog.isPropertyKey(key)) return `[${this.#result(key)}, ${value}][]`;
    const { kind } = this.#catalog.shapeOf(key);
    if (kind === 'bool') return `{ [Key$ in 'true' | 'false']?: ${value} }`;
    return `{ [key: ${kind === 'string' || kind === 'uuid' || kind === 'i64' ? 'string' : 'number'}]: ${value} }`;
  }

  #input(type: Type): string {
    if (typeof type === 'string') return INPUTS[type];
    if ('ref' in type) return this.names.inputOf(type.ref);
    if (!('map' in type)) return `$List<${this.#input('list' in type ? type.list : type.set)}>`;
    const [key, value] = type.map;
    const pair = `${this.#input(key)}, ${this.#input(value)}`;
    return this.#catalog.isPropertyKey(key) ? `$Map<${pair}>` : `$Pairs<${pair}>`;
  }
}
