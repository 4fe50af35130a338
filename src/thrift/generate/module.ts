// The text of the modules that `millpond generate` writes. They hold the schema as data, and call one function of ours.
import { type Definition, keyOf, type Schema } from '../idl/schema.js';
import { block, documented, HELPERS, Typings } from './typings.js';

/** TypeScript, an ES module, a CommonJS one, or the declarations for either. */
export type Language = 'ts' | 'js' | 'cjs' | 'd.ts';

/** One definition a line, so that a change to the file makes a small diff. */
function schemaText({ definitions, ...head }: Schema): string {
  const json = (value: unknown): string => JSON.stringify(value, (key, item) => (key === 'doc' ? undefined : item));
  const settings = Object.entries(head).map(([key, value]) => `  ${key}: ${json(value)},\n`);
  return `{\n${settings.join('')}  definitions: [\n${definitions.map((item) => `    ${json(item)},\n`).join('')}  ],\n}`;
}

class ModuleText {
  readonly #schema: Schema;
  readonly #language: Language;
  readonly #hasTypes: boolean;
  readonly #typings: Typings;

  constructor(schema: Schema, language: Language) {
    this.#schema = schema;
    this.#language = language;
    this.#hasTypes = language === 'ts' || language === 'd.ts';
    this.#typings = new Typings(schema);
  }

  paragraphs(): string[] {
    const { definitions } = this.#schema;
    const body = [...definitions.flatMap((item) => [...this.#types(item), ...this.#value(item)]), this.#includes()];
    const helpers = Object.entries(HELPERS).filter(([name]) => body.some((text) => text.includes(`${name}<`)));
    return [
      this.#language === 'cjs'
        ? "const $millpond = require('millpond/thrift');"
        : "import * as $millpond from 'millpond/thrift';",
      ...(this.#language === 'd.ts' ? [] : [`const $module = $millpond.defineThrift(${schemaText(this.#schema)});`]),
      ...body,
      ...(this.#language === 'cjs' ? [] : this.#renamed()),
      ...helpers.map(([, text]) => text),
    ];
  }

  #types(definition: Definition): string[] {
    if (!this.#hasTypes) return [];
    const { file, name, doc } = definition;
    const isRenamed = file === undefined && this.#typings.names.of(name) !== name;
    return this.#typings
      .typesOf(definition)
      .map((type, n) => documented(doc, n === 0 && isRenamed ? type : `export ${type}`));
  }

  #value(definition: Definition): string[] {
    const type = this.#typings.valueTypeOf(definition);
    if (type === undefined || definition.file !== undefined) return [];
    const { name, doc } = definition;
    return [documented(doc, this.#constant(this.#typings.names.of(name), name, type))];
  }

  #includes(): string {
    const members = new Map(this.#schema.includes.map((file) => [file, [] as string[]]));
    for (const definition of this.#schema.definitions) {
      const { file, name, doc } = definition;
      const type = this.#typings.valueTypeOf(definition);
      if (file !== undefined && type !== undefined)
        members.get(file)?.push(documented(doc, `readonly ${name}: ${type};`));
    }
    const files = [...members].map(([file, lines]) => `readonly ${JSON.stringify(file)}: ${block(lines)};`);
    return this.#constant('$includes', '$includes', block(files));
  }

  #constant(identifier: string, name: string, type: string): string {
    if (this.#language === 'cjs') return `exports.${name} = $module.${name};`;
    const start = identifier === name ? 'export ' : '';
    if (this.#language === 'd.ts') return `${start}declare const ${identifier}: ${type};`;
    return `${start}const ${identifier}${this.#language === 'ts' ? `: ${type}` : ''} = $module[${JSON.stringify(name)}];`;
  }

  /** An export may have a name that an identifier may not. */
  #renamed(): string[] {
    const lines = new Map<string, string>();
    for (const definition of this.#schema.definitions) {
      const [name, identifier] = [definition.name, this.#typings.names.of(keyOf(definition))];
      if (definition.file !== undefined || identifier === name) continue;
      if (this.#typings.valueTypeOf(definition) !== undefined) lines.set(name, `export { ${identifier} as ${name} };`);
      else if (this.#hasTypes && !lines.has(name)) lines.set(name, `export type { ${identifier} as ${name} };`);
    }
    return [...lines.values()];
  }
}

/** `sourceName` is the .thrift file's, for the comment at the top. */
export function moduleText(schema: Schema, language: Language, sourceName: string): string {
  const notice = `// Written by \`millpond generate\` from ${sourceName.replace(/[^\w.-]/g, '_')}. Change that file, not this one.`;
  return `${notice}\n${new ModuleText(schema, language).paragraphs().join('\n\n')}\n`;
}
