// The grammar of a .thrift file. Namespaces, annotations and hints for other languages are read and dropped.
import { quote } from '../../base/text.js';
import { MAX_NESTING, type Problems } from './problems.js';
import type { Member } from './schema.js';
import type {
  Declared,
  DefinitionNode,
  Document,
  FieldNode,
  Mention,
  MethodNode,
  TypeNode,
  ValueNode,
} from './syntax.js';
import { Tokens } from './tokens.js';

const DEFINITIONS = new Set(['typedef', 'const', 'enum', 'struct', 'union', 'exception', 'service']);
/** No 64-bit number is longer, unless zeros pad it. */
const LONGEST_NUMBER = 64;

export function parse(path: string, source: string, problems: Problems): Document {
  return new Parser(new Tokens(path, source), problems).document();
}

class Parser {
  readonly #tokens: Tokens;
  readonly #problems: Problems;

  constructor(tokens: Tokens, problems: Problems) {
    this.#tokens = tokens;
    this.#problems = problems;
  }

  document(): Document {
    const document: Document = { includes: [], definitions: [] };
    while (this.#tokens.next.kind !== 'end') {
      if (!this.#problems.attempt(() => this.#statement(document))) this.#skipToDefinition();
    }
    return document;
  }

  /** After a mistake, goes on at the next line that begins with a definition. */
  #skipToDefinition(): void {
    const tokens = this.#tokens;
    for (;;) {
      const { line } = tokens.take();
      const { next } = tokens;
      if (next.kind === 'end' || (next.line > line && DEFINITIONS.has(next.text))) return;
    }
  }

  #statement({ includes, definitions }: Document): true {
    const tokens = this.#tokens;
    if (tokens.accept('include')) {
      const { text, line } = tokens.expectKind('text', 'a path in quotes');
      includes.push({ path: text, line });
    } else if (tokens.accept('cpp_include')) tokens.expectKind('text', 'a path in quotes');
    else if (tokens.accept('namespace')) {
      if (!tokens.accept('*')) tokens.expectKind('word', 'a language');
      tokens.expectKind('word', 'a namespace');
    } else definitions.push(this.#definition());
    this.#endItem();
    return true;
  }

  #definition(): DefinitionNode {
    const tokens = this.#tokens;
    const { doc } = tokens.next;
    if (tokens.accept('typedef')) return { kind: 'typedef', type: this.#type(), ...this.#declare(doc) };
    if (tokens.accept('const')) {
      const head = { type: this.#type(), ...this.#declare(doc) };
      tokens.expect('=');
      return { kind: 'const', ...head, value: this.#value() };
    }
    if (tokens.accept('enum')) {
      const [declared, list] = [this.#declare(doc), this.#members()];
      const members = new Map(list.map((member) => [member.name, member]));
      return { kind: 'enum', ...declared, members, values: new Set(list.map(({ value }) => value)) };
    }
    if (tokens.accept('service')) {
      const declared = this.#declare(doc);
      const base = tokens.accept('extends') ? this.#mention('a service') : undefined;
      const methods = this.#unique(this.#between('{', '}', () => this.#method()));
      return { kind: 'service', ...declared, extends: base, methods };
    }
    const kind = (['struct', 'union', 'exception'] as const).find((word) => tokens.accept(word));
    if (kind === undefined) throw tokens.unexpected(`a definition (${[...DEFINITIONS].join(', ')})`);
    const declared = this.#declare(doc);
    tokens.accept('xsd_all');
    return { kind, ...declared, fields: this.#fields('{', '}') };
  }

  #members(): Member[] {
    const tokens = this.#tokens;
    let value = -1;
    const members = this.#between('{', '}', () => {
      const { text: name, line, doc } = tokens.expectKind('word', 'a name or "}"');
      value = tokens.accept('=') ? Number(this.#integer()) : value + 1;
      if ((value | 0) !== value) this.#report(line, `the value of ${quote(name)} does not fit in 32 bits`);
      return { name, line, doc, value };
    });
    return this.#unique(members).map(({ name, value, doc }) => ({ name, value, doc }));
  }

  #method(): MethodNode {
    const tokens = this.#tokens;
    const { doc } = tokens.next;
    const oneway = tokens.accept('oneway') || tokens.accept('async');
    const returns = tokens.accept('void') ? undefined : this.#type();
    const declared = this.#declare(doc);
    const parameters = this.#fields('(', ')');
    const throws = tokens.accept('throws') ? this.#fields('(', ')') : [];
    if (oneway && throws.length > 0)
      this.#report(declared.line, `${quote(declared.name)} is oneway, so it cannot throw`);
    return { ...declared, oneway, returns, parameters, throws };
  }

  #fields(open: string, close: string, depth = 0): FieldNode[] {
    const tokens = this.#tokens;
    const owners = new Map<number, string>();
    let implicitId = -1;
    const fields = this.#between(open, close, () => {
      const { kind, doc } = tokens.next;
      const written = kind === 'integer' ? Number(this.#integer()) : 0;
      if (kind === 'integer') tokens.expect(':');
      // As in Apache's compiler, a field with no id, or with 0, counts down from the last negative one.
      const id = written || implicitId;
      if (id < 0) implicitId = id - 1;
      const field = this.#field(id, doc, depth);
      const [name, owner] = [quote(field.name), owners.get(id)];
      if ((id << 16) >> 16 !== id) this.#report(field.line, `the id of ${name} does not fit in 16 bits`);
      if (owner !== undefined) this.#report(field.line, `${name} has the id ${id}, as ${owner} does`);
      owners.set(id, name);
      return field;
    });
    return this.#unique(fields);
  }

  #field(id: number, doc: string | undefined, depth: number): FieldNode {
    const tokens = this.#tokens;
    const presence = tokens.accept('required') ? 'required' : tokens.accept('optional') ? 'optional' : undefined;
    const type = this.#type(depth);
    tokens.accept('&');
    const { name, line } = this.#declare(doc);
    const value = tokens.accept('=') ? this.#value() : undefined;
    tokens.accept('xsd_optional');
    tokens.accept('xsd_nillable');
    if (tokens.accept('xsd_attrs')) this.#fields('{', '}', depth + 1);
    return { name, line, doc, id, presence, type, default: value };
  }

  #type(depth = 0): TypeNode {
    this.#checkDepth(depth);
    const mention = this.#mention('a type');
    const { name } = mention;
    const type = name === 'list' || name === 'set' || name === 'map' ? this.#container(name, depth + 1) : mention;
    this.#annotations();
    return type;
  }

  #container(kind: 'list' | 'set' | 'map', depth: number): TypeNode {
    const tokens = this.#tokens;
    const { line } = tokens.next;
    this.#cppType();
    tokens.expect('<');
    const first = this.#type(depth);
    if (kind === 'map') tokens.expect(',');
    const type = kind === 'map' ? { kind, key: first, value: this.#type(depth), line } : { kind, element: first, line };
    tokens.expect('>');
    this.#cppType();
    return type;
  }

  #value(depth = 0): ValueNode {
    this.#checkDepth(depth);
    const tokens = this.#tokens;
    const { kind, text, line } = tokens.next;
    const inner = (): ValueNode => this.#value(depth + 1);
    if (kind === 'integer') return { kind, value: this.#integer(), line };
    if (kind === 'double') return { kind, value: Number(tokens.take().text), line };
    if (kind === 'text') return { kind, value: tokens.take().text, line };
    if (tokens.accept('true') || tokens.accept('false'))
      return { kind: 'integer', value: BigInt(text === 'true'), line };
    if (text === '[') return { kind: 'list', items: this.#between('[', ']', inner), line };
    if (text !== '{') return this.#mention('a value');
    const entries = this.#between('{', '}', () => {
      const key = inner();
      tokens.expect(':');
      return [key, inner()] as const;
    });
    return { kind: 'map', entries, line };
  }

  #integer(): bigint {
    const { text, line } = this.#tokens.expectKind('integer', 'a whole number');
    if (text.length > LONGEST_NUMBER) throw this.#tokens.problem(line, `${quote(text)} does not fit in 64 bits`);
    const size = BigInt(text.replace(/^[+-]/, ''));
    return text.startsWith('-') ? -size : size;
  }

  #mention(what: string): Mention {
    const { text, line } = this.#tokens.expectKind('word', what);
    return { kind: 'name', name: text, line };
  }

  #declare(doc: string | undefined): Declared {
    const { name, line } = this.#mention('a name');
    if (name.includes('.')) this.#report(line, `the name ${quote(name)} cannot hold a dot`);
    return { name, line, doc };
  }

  #between<Item>(open: string, close: string, item: () => Item): Item[] {
    const items: Item[] = [];
    this.#tokens.expect(open);
    while (!this.#tokens.accept(close)) {
      items.push(item());
      this.#endItem();
    }
    return items;
  }

  #endItem(): void {
    this.#annotations();
    this.#separator();
  }

  #separator(): void {
    if (!this.#tokens.accept(',')) this.#tokens.accept(';');
  }

  #annotations(): void {
    const tokens = this.#tokens;
    if (!tokens.accept('(')) return;
    while (!tokens.accept(')')) {
      tokens.expectKind('word', 'an annotation or ")"');
      if (tokens.accept('=')) tokens.expectKind('text', 'text in quotes');
      this.#separator();
    }
  }

  #cppType(): void {
    if (this.#tokens.accept('cpp_type')) this.#tokens.expectKind('text', 'text in quotes');
  }

  #unique<Item extends Declared>(items: Item[]): Item[] {
    const lines = new Map<string, number>();
    for (const { name, line } of items) {
      if (lines.has(name)) this.#report(line, `${quote(name)} is already defined on line ${lines.get(name)}`);
      else lines.set(name, line);
    }
    return items;
  }

  #checkDepth(depth: number): void {
    if (depth > MAX_NESTING) throw this.#tokens.problem(this.#tokens.next.line, `nested more than ${MAX_NESTING} deep`);
  }

  #report(line: number, message: string): void {
    this.#problems.add(this.#tokens.problem(line, message));
  }
}
