import { quote, suggest } from '../../base/text.js';
import { Problem, type Problems } from './problems.js';
import { BASE_TYPES, type BaseType } from './schema.js';
import type { DefinitionNode, Mention, TypeNode } from './syntax.js';

/** A definition, and the file in which its own names are looked up. */
export type Found<Kind extends DefinitionNode['kind'] = DefinitionNode['kind']> = DefinitionNode & {
  readonly kind: Kind;
  readonly scope: Scope;
};

export type FoundType = Found<'typedef' | 'enum' | 'struct' | 'union' | 'exception'>;

/** A type with its typedefs followed. */
export type Underlying =
  | { readonly kind: BaseType }
  | (Exclude<TypeNode, Mention> & { readonly scope: Scope })
  | Found<'enum' | 'struct' | 'union' | 'exception'>;

/** These become properties of one object, so a constant cannot share a name with them. */
const EXPORTED = new Set<DefinitionNode['kind']>(['enum', 'exception', 'service']);

/** The names that one file can use: its own, and those of the files that it includes. */
export class Scope {
  readonly path: string;
  /** Its name under `$includes`. The main file has none. */
  file: string | undefined;
  readonly definitions: readonly Found[];
  /** By the prefix that their names take. Files in different folders may share one. */
  readonly #includes = new Map<string, Set<Scope>>();
  readonly #types = new Map<string, Found>();
  readonly #constants = new Map<string, Found>();

  constructor(path: string, definitions: readonly DefinitionNode[], problems: Problems) {
    this.path = path;
    this.definitions = definitions.map((node) => ({ ...node, scope: this }));
    for (const found of this.definitions) {
      const { kind, name, line } = found;
      const [own, other] = kind === 'const' ? [this.#constants, this.#types] : [this.#types, this.#constants];
      const namesake = other.get(name);
      const clash =
        own.get(name) ?? (EXPORTED.has(kind) || EXPORTED.has(namesake?.kind ?? kind) ? namesake : undefined);
      if (clash === undefined) own.set(name, found);
      else problems.add(this.problem(line, `${quote(name)} is already defined on line ${clash.line}`));
    }
  }

  include(prefix: string, scope: Scope): void {
    this.#includes.set(prefix, (this.#includes.get(prefix) ?? new Set<Scope>()).add(scope));
  }

  *includes(): Iterable<[prefix: string, scope: Scope]> {
    for (const [prefix, scopes] of this.#includes) for (const scope of scopes) yield [prefix, scope];
  }

  /** A type or a service. */
  find(name: string): Found | undefined {
    return this.#lookUp(name, (scope) => scope.#types);
  }

  findConstant(name: string): Found<'const'> | undefined {
    return this.#lookUp(name, (scope) => scope.#constants) as Found<'const'> | undefined;
  }

  /** A file's own `uuid` comes first, since files written before Thrift had one often define it. */
  type({ name, line }: Mention): BaseType | FoundType {
    const found = this.find(name);
    if (found?.kind === 'service') throw this.problem(line, `${quote(name)} is a service, not a type`);
    const type =
      (found as FoundType | undefined) ?? (name === 'byte' ? 'i8' : BASE_TYPES.find((base) => base === name));
    if (type !== undefined) return type;
    throw this.problem(line, `there is no type ${quote(name)}${suggest(name, [...BASE_TYPES, ...this.#typeNames()])}`);
  }

  /** The typedefs must be known to end. */
  underlying(node: TypeNode): Underlying {
    if (node.kind !== 'name') return { ...node, scope: this };
    const type = this.type(node);
    if (typeof type === 'string') return { kind: type };
    return type.kind === 'typedef' ? type.scope.underlying(type.type) : type;
  }

  problem(line: number, message: string): Problem {
    return new Problem(this.path, line, message);
  }

  #lookUp(name: string, table: (scope: Scope) => Map<string, Found>): Found | undefined {
    const dot = name.lastIndexOf('.');
    if (dot < 0) return table(this).get(name);
    for (const scope of this.#includes.get(name.slice(0, dot)) ?? []) {
      const found = table(scope).get(name.slice(dot + 1));
      if (found !== undefined) return found;
    }
    return undefined;
  }

  *#typeNames(): Iterable<string> {
    yield* this.#types.keys();
    for (const [prefix, scope] of this.includes()) for (const name of scope.#types.keys()) yield `${prefix}.${name}`;
  }
}
