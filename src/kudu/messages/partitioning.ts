// How the master's messages describe hash dimensions and the bounds of ranges.
import type { Cells } from '../../rows/layout.js';
import type { KuduColumn } from '../wire/cells.js';
import type { HashDimension } from '../wire/keys.js';
import { badReply, type Message, type MessageWriter } from '../wire/protobuf.js';
import { OPERATIONS, RowOperations, writeRows } from '../wire/row-operations.js';

export const PartitionSchema = { hash: 1, range: 2, customRanges: 5 } as const;
export const RangeWithHash = { bounds: 1, hash: 2 } as const;
const HashBucketSchema = { buckets: 2, seed: 3 } as const;
/** Where both a hash dimension and the range schema list their columns. */
const COLUMNS = 1;
const ColumnIdentifier = { id: 1, name: 2 } as const;

const MOST_BUCKETS = 2 ** 31;

/** A range to create or drop. A bound with no cells is open; with no `hash`, the range has the table's. */
export interface RangeBounds {
  lower: Cells;
  upper: Cells;
  hash: HashDimension[] | undefined;
}

export function writeColumnNames(
  out: MessageWriter,
  columns: readonly KuduColumn[],
  indexes: readonly number[],
): MessageWriter {
  for (const index of indexes) {
    const { name } = columns[index] as KuduColumn;
    out.open(COLUMNS).text(ColumnIdentifier.name, name).join();
  }
  return out;
}

export function writeHash(
  out: MessageWriter,
  field: number,
  columns: readonly KuduColumn[],
  hash: HashDimension[],
): MessageWriter {
  for (const { columns: indexes, buckets, seed } of hash) {
    writeColumnNames(out.open(field), columns, indexes);
    out.number(HashBucketSchema.buckets, buckets).number(HashBucketSchema.seed, seed).join();
  }
  return out;
}

/** Bounds and splits travel as rows. */
export function writeBounds(
  out: MessageWriter,
  field: number,
  columns: readonly KuduColumn[],
  ranges: readonly RangeBounds[],
  splits: readonly Cells[] = [],
): MessageWriter {
  const rows = new RowOperations().begin(columns);
  for (const split of splits) rows.add(OPERATIONS.split, split);
  for (const { lower, upper } of ranges) {
    rows.add(OPERATIONS.lower, lower);
    rows.add(OPERATIONS.upper, upper);
  }
  return writeRows(out, field, rows.finish());
}

/** The master names columns by id. This gives their positions among the key's. */
export function readColumnIndexes(message: Message | undefined, keyIds: readonly number[]): number[] {
  const indexes = message?.messages(COLUMNS).map((column) => keyIds.indexOf(column.number(ColumnIdentifier.id))) ?? [];
  if (indexes.includes(-1)) throw badReply('partitions by a column that is not in the key');
  return indexes;
}

export function readHash(message: Message | undefined, field: number, keyIds: readonly number[]): HashDimension[] {
  return (message?.messages(field) ?? []).map((dimension) => {
    const buckets = dimension.number(HashBucketSchema.buckets);
    if (buckets < 1 || buckets > MOST_BUCKETS) throw badReply('has an impossible number of buckets');
    return { columns: readColumnIndexes(dimension, keyIds), buckets, seed: dimension.number(HashBucketSchema.seed) };
  });
}
