import { isDeepStrictEqual } from 'node:util';
import type { Int64Mode } from '../../rows/int64.js';
import type { Table } from '../routing/table.js';
import type { HashDefinition, RangeBoundsDefinition, RangePoint, TableDescription } from '../types.js';
import { type KuduColumn, leastBytes, storedValue } from '../wire/cells.js';
import { decodeKey, type HashDimension } from '../wire/keys.js';

/** Leaves out the keys whose value is undefined. */
function defined<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

function describeColumn(column: KuduColumn, int64: Int64Mode): TableDescription['columns'][string] {
  const { type, nullable, scale, length, defaultBytes, encoding, compression, blockSizeBytes, comment } = column;
  return defined({
    type,
    nullable,
    precision: type === 'decimal' ? column.precision : undefined,
    scale,
    length,
    default: defaultBytes && storedValue(column, defaultBytes, int64),
    immutable: column.immutable || undefined,
    autoIncrementing: column.autoIncrementing || undefined,
    encoding,
    compression,
    blockSizeBytes,
    comment,
  });
}

/** The value of the one range column, or an object of several. Undefined for an open end. */
function describePoint(columns: KuduColumn[], key: string, int64: Int64Mode): RangePoint | undefined {
  if (key === '') return undefined;
  const cells = decodeKey(columns, key).map((bytes, at) => ({ column: columns[at] as KuduColumn, bytes }));
  // The master fills the columns that a bound left out with their least values, which may not be valid ones.
  const given = cells.filter(({ column, bytes }) => !bytes.equals(leastBytes(column)));
  const shown = given.length > 0 ? given : cells.slice(0, 1);
  const values = shown.map(({ column, bytes }) => [column.name, storedValue(column, bytes, int64) as RangePoint]);
  return columns.length === 1 ? values[0]?.[1] : Object.fromEntries(values);
}

/** The table in the terms of `createTable`. */
export function describe({ name, schema, partitions, tablets }: Table, int64: Int64Mode): TableDescription {
  const { columns, keyCount, hash, rangeColumns, replicas, comment, config } = schema;
  const pick = (indexes: number[]): KuduColumn[] => indexes.map((index) => columns[index] as KuduColumn);
  const names = (indexes: number[]): string[] => pick(indexes).map((column) => column.name);
  const describeHash = (dimensions: readonly HashDimension[]): Required<HashDefinition>[] =>
    dimensions.map((dimension) => ({ ...dimension, columns: names(dimension.columns) }));
  const bounds = partitions.ranges.map(
    (range): RangeBoundsDefinition =>
      defined({
        lower: describePoint(pick(rangeColumns), range.lower, int64),
        upper: describePoint(pick(rangeColumns), range.upper, int64),
        hash: isDeepStrictEqual(range.hash, hash) ? undefined : describeHash(range.hash),
      }),
  );
  const isOnlyHashed = rangeColumns.length === 0 && hash.length > 0;
  return defined({
    name,
    columns: Object.fromEntries(columns.map((column) => [column.name, describeColumn(column, int64)])),
    primaryKey: columns.slice(0, keyCount).map((column) => column.name),
    hash: describeHash(hash),
    range: isOnlyHashed ? undefined : { columns: names(rangeColumns), bounds },
    replicas,
    comment: comment || undefined,
    config: Object.keys(config).length > 0 ? { ...config } : undefined,
    tablets: tablets.size,
  });
}
