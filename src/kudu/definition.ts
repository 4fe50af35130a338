import { MillpondError } from '../base/errors.js';
import type { CallOptions } from '../base/options.js';
import type { Spec, Table as OptionTable } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';
import {
  arrangeColumns,
  type Column,
  checkDefinition,
  columnsSpec,
  IF_NOT_EXISTS,
  namesSpec,
} from '../rows/columns.js';
import type { Int64Mode } from '../rows/int64.js';
import { type Cells, isFields, Layout } from '../rows/layout.js';
import { snapshot } from '../rows/snapshot.js';
import { cellBytes, type KuduColumn, TYPES, valueReader } from './wire/cells.js';
import type { HashDimension } from './wire/keys.js';
import type { NewTable } from './messages/create-table.js';
import type { Table } from './routing/table.js';
import type { HashDefinition, KuduColumnDefinition, TableDefinition, TableDescription } from './types.js';

const list = (fields: OptionTable, help: string): Spec => ({
  kind: 'list',
  help,
  items: { kind: 'object', fields, help },
});
const POINT: Spec = { kind: 'any', help: 'Values of the range columns' };
const COLUMNS = { ...namesSpec('Columns of the key'), required: true, nonEmpty: true };

const HASH = list(
  {
    columns: COLUMNS,
    buckets: { kind: 'integer', min: 2, required: true, help: 'How many buckets' },
    seed: { kind: 'integer', min: 0, max: 2 ** 32 - 1, help: 'Varies the hash' },
  },
  'How rows are spread by hash',
);

const DEFINITION: OptionTable = {
  columns: columnsSpec([...new Set([...TYPES.values()].map(({ type }) => type))], {
    precision: { kind: 'integer', min: 1, max: 38, help: "A decimal's digits" },
    scale: { kind: 'integer', min: 0, max: 38, atMost: 'precision', help: "A decimal's digits after the point" },
    length: { kind: 'integer', min: 1, max: 65_535, help: "A varchar's most characters" },
    default: { kind: 'any', help: 'What an insert that leaves it out stores' },
    immutable: { kind: 'boolean', help: 'It cannot be changed once the row exists' },
  }),
  primaryKey: { ...namesSpec('The columns of the key'), nonEmpty: true } as Spec,
  hash: HASH,
  range: {
    kind: 'object',
    help: 'How rows are spread by range',
    fields: {
      columns: COLUMNS,
      splits: { kind: 'list', items: POINT, help: 'Points at which one range ends and the next begins' },
      bounds: list({ lower: POINT, upper: POINT, hash: HASH }, 'The only ranges that exist'),
    },
  },
  replicas: { kind: 'integer', min: 1, help: 'Copies of each tablet' },
  ifNotExists: IF_NOT_EXISTS,
};

type Checked = TableDefinition & CallOptions & { columns: Record<string, KuduColumnDefinition> };

function columnOf(given: KuduColumnDefinition & Column, refuse: (why: string) => never): KuduColumn {
  const { name, type, nullable, length, precision = type === 'timestamp' ? 6 : undefined, scale } = given;
  const wrong = (why: string): never => refuse(`column ${quote(name)} (${type}) ${why}`);
  if ((type === 'varchar') !== (length !== undefined)) wrong(type === 'varchar' ? 'needs a length' : 'takes no length');
  if (type === 'decimal' && precision === undefined) wrong('needs a precision');
  if (type !== 'decimal' && scale !== undefined) wrong('takes no scale');
  if (type !== 'decimal' && precision !== (type === 'timestamp' ? 6 : undefined)) wrong('cannot have that precision');
  const fits = ({ digits = Infinity }): boolean => digits >= (precision ?? 0);
  const [code, { width }] = [...TYPES].find(([, stored]) => stored.type === type && fits(stored)) as [
    number,
    { width: number },
  ];
  const flags = { immutable: given.immutable === true, autoIncrementing: false, defaultBytes: undefined };
  return {
    name,
    type,
    nullable,
    precision,
    scale: type === 'decimal' ? (scale ?? 0) : undefined,
    length,
    code,
    width,
    ...flags,
  };
}

/** Checks and copies what `createTable` was given. */
export function checkTable(name: string, definition: unknown): NewTable & CallOptions & { ifNotExists: boolean } {
  const subject = `table ${quote(name)}`;
  const refuse = (why: string): never => {
    throw new MillpondError('INVALID_OPTION', `${subject}: ${why}`);
  };
  const checked = checkDefinition<Checked>(subject, DEFINITION, definition);
  const {
    primaryKey = Object.keys(checked.columns).slice(0, 1),
    hash = [],
    range,
    replicas,
    signal,
    timeoutMs,
  } = checked;
  const arranged = arrangeColumns<KuduColumnDefinition>(subject, checked.columns, primaryKey);
  const columns = arranged.map((column) => columnOf(column, refuse));
  const layout = new Layout(subject, columns, primaryKey.length);
  for (const [index, column] of columns.entries()) {
    const fallback = arranged[index]?.default;
    if (fallback === undefined || (fallback === null && column.nullable)) continue;
    column.defaultBytes = Buffer.from(cellBytes(column, layout.cell(index, fallback)));
  }
  const inKey = (option: string, names: readonly string[]): number[] =>
    names.map((column) => {
      const index = primaryKey.indexOf(column);
      return index >= 0 ? index : refuse(`${option}: ${quote(column)} is not in the key${suggest(column, primaryKey)}`);
    });
  const dimension = ({ columns: names, buckets, seed = 0 }: HashDefinition): HashDimension => {
    return { columns: inKey('hash', names), buckets, seed };
  };
  const rangeColumns = inKey('range', range?.columns ?? (hash.length === 0 ? primaryKey : []));
  const point = (given: unknown): Cells => {
    const cells: Cells = [];
    const values = given === undefined ? [] : [snapshot(given)].flat();
    const pairs = isFields(given)
      ? Object.entries(values[0] as object)
      : values.map((value, at) => [range?.columns[at], value]);
    for (const [column, value] of pairs as [string | undefined, unknown][]) {
      const index = column === undefined ? -1 : layout.indexOf(column);
      if (!rangeColumns.includes(index)) refuse('range: a split or bound may give only the range columns');
      cells[index] = layout.cell(index, value);
    }
    return cells;
  };
  const splits = range?.splits?.map(point) ?? [];
  const bounds = (range?.bounds ?? []).map((one) => ({
    lower: point(one.lower),
    upper: point(one.upper),
    hash: one.hash?.map(dimension),
  }));
  if (splits.length > 0 && bounds.some((one) => one.hash))
    refuse('range: splits cannot go with bounds that have a hash');
  const partitioning = { hash: hash.map(dimension), rangeColumns, splits, bounds };
  const ifNotExists = checked.ifNotExists === true;
  return { name, columns, keyCount: primaryKey.length, ...partitioning, replicas, ifNotExists, signal, timeoutMs };
}

function describeColumn(column: KuduColumn, int64: Int64Mode): TableDescription['columns'][string] {
  const { type, nullable, precision, scale, length, immutable, autoIncrementing, defaultBytes: bytes } = column;
  const fallback = (stored: Buffer): unknown => {
    if (column.width === 0) return type === 'binary' ? Buffer.from(stored) : stored.toString();
    return valueReader(column, int64)(new DataView(stored.buffer, stored.byteOffset, stored.length), 0);
  };
  return {
    type,
    nullable,
    ...(type === 'decimal' && { precision, scale }),
    ...(type === 'varchar' && { length }),
    ...(bytes !== undefined && { default: fallback(bytes) }),
    ...(immutable && { immutable }),
    ...(autoIncrementing && { autoIncrementing }),
  };
}

export function describe({ name, schema, tablets }: Table, int64: Int64Mode): TableDescription {
  const { columns, keyCount, hash, rangeColumns, replicas } = schema;
  const names = (indexes: number[]): string[] => indexes.map((index) => (columns[index] as KuduColumn).name);
  return {
    name,
    columns: Object.fromEntries(columns.map((column) => [column.name, describeColumn(column, int64)])),
    primaryKey: columns.slice(0, keyCount).map((column) => column.name),
    hash: hash.map((dimension) => ({ ...dimension, columns: names(dimension.columns) })),
    ...(rangeColumns.length > 0 && { range: { columns: names(rangeColumns) } }),
    replicas,
    tablets: tablets.size,
  };
}
