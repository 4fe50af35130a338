// Checks constants and defaults against their types, and writes them out in full.
import { quote, suggest } from '../../base/text.js';
import { MAX_NESTING, type Problems } from './problems.js';
import type { Literal } from './schema.js';
import type { Found, Scope, Underlying } from './scope.js';
import type { FieldNode, Mention, ValueNode } from './syntax.js';

/** Constants can be made of constants, so a short file could otherwise fill the memory. Text counts by its length. */
const MAX_VALUES = 1_000_000;
const CHARACTERS_PER_VALUE = 16;
const BITS = { i8: 8, i16: 16, i32: 32, i64: 64 };
const UUID = /^\{?([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})\}?$/i;
const WRITTEN = { integer: 'a whole number', double: 'a fraction', text: 'text', list: 'a list', map: 'a map' };

type Plain = Exclude<ValueNode, Mention>;
type MapNode = Extract<ValueNode, { kind: 'map' }>;

/** Gives undefined if the value is not of that type. */
function scalar(type: Underlying, node: Plain): Literal | undefined {
  switch (type.kind) {
    case 'bool':
      return node.kind === 'integer' ? node.value !== 0n : undefined;
    case 'i8':
    case 'i16':
    case 'i32':
    case 'i64':
      if (node.kind !== 'integer' || BigInt.asIntN(BITS[type.kind], node.value) !== node.value) return undefined;
      return type.kind === 'i64' ? String(node.value) : Number(node.value);
    case 'enum':
      return node.kind === 'integer' && type.values.has(Number(node.value)) ? Number(node.value) : undefined;
    case 'double':
      if (node.kind !== 'integer' && node.kind !== 'double') return undefined;
      return Object.is(node.value, -0) ? '-0' : String(node.value);
    case 'string':
    case 'binary':
      return node.kind === 'text' ? node.value : undefined;
    case 'uuid':
      return node.kind === 'text' ? UUID.exec(node.value)?.slice(1).join('-').toLowerCase() : undefined;
    default:
      return undefined;
  }
}

export class Literals {
  readonly #problems: Problems;
  #values = 0;

  constructor(problems: Problems) {
    this.#problems = problems;
  }

  /** `scope` is where the value was written, and `owner` names the constant or field that it is for. */
  of(type: Underlying, node: ValueNode, scope: Scope, owner: string, depth = 0): Literal {
    const { line } = node;
    if (depth > MAX_NESTING) {
      throw scope.problem(line, `${quote(owner)} holds itself, or is nested more than ${MAX_NESTING} deep`);
    }
    this.#values += 1 + (node.kind === 'text' ? node.value.length / CHARACTERS_PER_VALUE : 0);
    if (this.#values > MAX_VALUES) {
      this.#problems.stopAt(scope.problem(line, `the constants and defaults hold more than ${MAX_VALUES} values`));
    }
    if (node.kind === 'name') return this.#named(type, node, scope, owner, depth + 1);
    const inner = (innerType: Underlying, item: ValueNode): Literal =>
      this.of(innerType, item, scope, owner, depth + 1);
    if (type.kind === 'list' || type.kind === 'set') {
      const element = type.scope.underlying(type.element);
      if (node.kind === 'list') return node.items.map((item) => inner(element, item));
      // Apache's compiler takes either kind of bracket for an empty container.
      if (node.kind === 'map' && node.entries.length === 0) return [];
    } else if (type.kind === 'map') {
      const [keys, values] = [type.scope.underlying(type.key), type.scope.underlying(type.value)];
      if (node.kind === 'map') return node.entries.map(([key, value]) => [inner(keys, key), inner(values, value)]);
      if (node.kind === 'list' && node.items.length === 0) return [];
    } else if ('fields' in type && node.kind === 'map') return this.#struct(type, node, scope, owner, depth + 1);
    const literal = scalar(type, node);
    if (literal !== undefined) return literal;
    const [wanted, found] = [
      'name' in type ? type.name : type.kind,
      node.kind === 'integer' ? node.value : WRITTEN[node.kind],
    ];
    throw scope.problem(line, `${quote(owner)} needs a value of the type ${wanted}, not ${found}`);
  }

  /** Another constant, or a member of an enum. */
  #named(type: Underlying, { name, line }: Mention, scope: Scope, owner: string, depth: number): Literal {
    const constant = scope.findConstant(name);
    if (constant !== undefined) return this.of(type, constant.value, constant.scope, owner, depth);
    const dot = name.lastIndexOf('.');
    // Where the type says which enum is meant, Apache's compiler reads only the last part of the name.
    const holder = type.kind === 'enum' ? type : dot < 0 ? undefined : scope.find(name.slice(0, dot));
    const members = holder?.kind === 'enum' ? holder.members : undefined;
    const last = name.slice(dot + 1);
    const member = members?.get(last);
    if (member === undefined) {
      const hint = suggest(last, members?.keys() ?? []);
      throw scope.problem(line, `there is no constant ${quote(name)}${hint}`);
    }
    return this.of(type, { kind: 'integer', value: BigInt(member.value), line }, scope, owner, depth);
  }

  #struct(
    type: Found<'struct' | 'union' | 'exception'>,
    node: MapNode,
    scope: Scope,
    owner: string,
    depth: number,
  ): Literal {
    this.#values += type.fields.length;
    const fields = new Map(type.fields.map((field) => [field.name, field]));
    const given = new Map<FieldNode, ValueNode>();
    for (const [key, value] of node.entries) {
      if (key.kind !== 'text')
        throw scope.problem(key.line, `the fields of ${quote(owner)} need their names in quotes`);
      const field = fields.get(key.value);
      if (field === undefined) throw scope.problem(key.line, `${type.name} has no field ${quote(key.value)}`);
      given.set(field, value);
    }
    return type.fields.flatMap((field) => {
      const value = given.get(field) ?? (type.kind === 'union' ? undefined : field.default);
      if (value === undefined) return [];
      const writtenIn = given.has(field) ? scope : type.scope;
      return [[field.name, this.of(type.scope.underlying(field.type), value, writtenIn, owner, depth)]];
    });
  }
}
