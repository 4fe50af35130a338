import { MillpondError } from '../base/errors.js';
import { checkOptions } from '../base/options.js';
import type { Spec, Table } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';

/** Every type name. Each store has most of them. */
export type ScalarType =
  | 'bool'
  | 'int8'
  | 'int16'
  | 'int32'
  | 'int64'
  | 'float'
  | 'double'
  | 'decimal'
  | 'string'
  | 'varchar'
  | 'binary'
  | 'date'
  | 'timestamp';

export type ColumnType = ScalarType | `${ScalarType}[]`;

/** A column as it is created and described. */
export interface ColumnDefinition {
  type: ColumnType;
  /** True unless the column is part of the key. */
  nullable?: boolean;
  /** A decimal's digits; a timestamp's digits after the second (3, 6 or 9). */
  precision?: number;
  /** A decimal's digits after the point. */
  scale?: number;
  /** A varchar's most characters. */
  length?: number;
}

/** Columns by name, in order. */
export type ColumnDefinitions<Definition = ColumnDefinition> = Readonly<Record<string, ColumnType | Definition>>;

export interface Column extends ColumnDefinition {
  name: string;
  nullable: boolean;
}

export const INT64_OPTION: Spec = {
  kind: 'choice',
  choices: ['bigint', 'string'],
  default: 'bigint',
  fixed: true,
  help: 'How 64-bit integers are read',
};

export const IF_NOT_EXISTS: Spec = { kind: 'boolean', default: false, help: 'Succeed if it is already there' };

export function namesSpec(help: string): Spec {
  return { kind: 'list', items: { kind: 'string', help: 'A column name' }, help };
}

/** The option that defines columns, for a store with these types and these further fields. */
export function columnsSpec(types: readonly ColumnType[], fields: Table): Spec {
  const type: Spec = { kind: 'choice', choices: types, required: true, help: "The column's type" };
  const nullable: Spec = { kind: 'boolean', help: 'Whether it may hold null' };
  return {
    kind: 'map',
    required: true,
    help: 'Column names and their types',
    keys: { kind: 'string', help: 'A column name' },
    values: { kind: 'object', shorthand: 'type', fields: { type, nullable, ...fields }, help: 'A column' },
  };
}

/** Turns what `columnsSpec` checked into columns: the key's first, in the key's order, as both stores require. */
export function arrangeColumns<Definition extends ColumnDefinition>(
  subject: string,
  definitions: Readonly<Record<string, Definition>>,
  primaryKey: readonly string[],
): (Definition & Column)[] {
  const invalid = (why: string): MillpondError => new MillpondError('INVALID_OPTION', `${subject}: ${why}`);
  const names = Object.keys(definitions);
  if (names.length === 0) throw invalid('columns: must not be empty');
  for (const [index, name] of primaryKey.entries()) {
    if (!names.includes(name)) throw invalid(`primaryKey: ${quote(name)} is not a column${suggest(name, names)}`);
    if (primaryKey.indexOf(name) < index) throw invalid(`primaryKey: ${quote(name)} is listed twice`);
    if (definitions[name]?.nullable) throw invalid(`the key column ${quote(name)} cannot be nullable`);
  }
  return [...new Set([...primaryKey, ...names])].map((name, index) => {
    const definition = definitions[name] as Definition;
    return { ...definition, name, nullable: definition.nullable ?? index >= primaryKey.length };
  });
}

/** Checks the definition of a table or container. `signal` and `timeoutMs` may be among its keys, and pass through. */
export function checkDefinition<T>(subject: string, table: Table, definition: unknown): T {
  const passed: Spec = { kind: 'any', help: 'An option of the call' };
  return checkOptions<T>(subject, { ...table, signal: passed, timeoutMs: passed }, definition);
}
