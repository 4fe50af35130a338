// Turns parsed files into a schema's definitions, and finds what is wrong beyond their grammar.
import { quote } from '../../base/text.js';
import { Literals } from './literals.js';
import { MAX_NESTING, type Problems } from './problems.js';
import { type Definition, type Field, keyOf, type Signature, type Type } from './schema.js';
import type { Found, Scope } from './scope.js';
import type { FieldNode, Mention, MethodNode, TypeNode } from './syntax.js';

const keyFor = ({ name, scope }: Found): string => keyOf({ name, file: scope.file });

function typeOf(node: TypeNode, scope: Scope): Type {
  if (node.kind === 'map') return { map: [typeOf(node.key, scope), typeOf(node.value, scope)] };
  if (node.kind !== 'name') {
    const element = typeOf(node.element, scope);
    return node.kind === 'list' ? { list: element } : { set: element };
  }
  const type = scope.type(node);
  return typeof type === 'string' ? type : { ref: keyFor(type) };
}

function baseOf(mention: Mention, scope: Scope): Found<'service'> {
  const base = scope.find(mention.name);
  if (base?.kind !== 'service') throw scope.problem(mention.line, `there is no service ${quote(mention.name)}`);
  return base;
}

/** The typedefs that a type names. */
function typedefsIn(node: TypeNode, scope: Scope): Found[] {
  if (node.kind === 'map') return [...typedefsIn(node.key, scope), ...typedefsIn(node.value, scope)];
  if (node.kind !== 'name') return typedefsIn(node.element, scope);
  const found = scope.find(node.name);
  return found?.kind === 'typedef' ? [found] : [];
}

/** Makes sure that chains of typedefs and of services end, so that what follows them needs no guard. */
function checkChains(all: readonly Found[], problems: Problems): void {
  const lengths = new Map<Found, number>();
  const lengthFrom = (found: Found, depth: number): number => {
    let length = lengths.get(found) ?? 0;
    if (!lengths.has(found) && depth <= MAX_NESTING) {
      const base = found.kind === 'service' && found.extends && found.scope.find(found.extends.name);
      const links = found.kind === 'typedef' ? typedefsIn(found.type, found.scope) : base ? [base] : [];
      for (const link of links) length = Math.max(length, 1 + lengthFrom(link, depth + 1));
      lengths.set(found, length);
    }
    if (depth + length <= MAX_NESTING) return length;
    const message = `${quote(found.name)} is defined by itself, or through more than ${MAX_NESTING} others`;
    return problems.stopAt(found.scope.problem(found.line, message));
  };
  for (const found of all) lengthFrom(found, 0);
}

class Resolver {
  readonly #problems: Problems;
  readonly #literals: Literals;

  constructor(problems: Problems) {
    this.#problems = problems;
    this.#literals = new Literals(problems);
  }

  definitions(all: readonly Found[]): Definition[] {
    return this.#each(all, (found) => this.#definition(found));
  }

  #definition(found: Found): Definition {
    const { name, doc, scope } = found;
    const placed = { file: scope.file, name, doc };
    switch (found.kind) {
      case 'typedef':
        return { kind: found.kind, ...placed, type: typeOf(found.type, scope) };
      case 'const': {
        const value = this.#literals.of(scope.underlying(found.type), found.value, scope, name);
        return { kind: found.kind, ...placed, type: typeOf(found.type, scope), value };
      }
      case 'enum':
        return { kind: found.kind, ...placed, members: [...found.members.values()] };
      case 'service': {
        const methods = this.#each(found.methods, (method) => this.#method(method, scope));
        return { kind: found.kind, ...placed, extends: found.extends && keyFor(baseOf(found.extends, scope)), methods };
      }
      default:
        return { kind: found.kind, ...placed, fields: this.#fields(found.fields, scope) };
    }
  }

  #method({ name, doc, oneway, returns, parameters, throws }: MethodNode, scope: Scope): Signature {
    const signature = {
      name,
      doc,
      parameters: this.#fields(parameters, scope),
      returns: returns && typeOf(returns, scope),
      throws: this.#fields(throws, scope),
      oneway: oneway || undefined,
    };
    const wrong = throws.find(({ type }) => scope.underlying(type).kind !== 'exception');
    if (wrong) throw scope.problem(wrong.line, `${quote(name)} throws ${quote(wrong.name)}, which is not an exception`);
    return signature;
  }

  #fields(fields: readonly FieldNode[], scope: Scope): Field[] {
    return this.#each(fields, ({ id, name, doc, presence, type, default: value }) => ({
      id,
      name,
      doc,
      presence,
      type: typeOf(type, scope),
      default: value && this.#literals.of(scope.underlying(type), value, scope, name),
    }));
  }

  /** A problem in one item does not hide those in the others. */
  #each<Item, Result>(items: readonly Item[], resolve: (item: Item) => Result): Result[] {
    return items.map((item) => this.#problems.attempt(() => resolve(item))).filter((result) => result !== undefined);
  }
}

export function resolve(scopes: readonly Scope[], problems: Problems): Definition[] {
  const all = scopes.flatMap((scope) => scope.definitions);
  checkChains(all, problems);
  return new Resolver(problems).definitions(all);
}
