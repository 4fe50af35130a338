// CreateTable
import type { Cells } from '../../rows/layout.js';
import type { KuduColumn } from '../wire/cells.js';
import type { HashDimension } from '../wire/keys.js';
import type { MessageWriter } from '../wire/protobuf.js';
import { Schema, writeNewColumn } from './columns.js';
import {
  PartitionSchema,
  type RangeBounds,
  RangeWithHash,
  writeBounds,
  writeColumnNames,
  writeHash,
} from './partitioning.js';
import { empty, masterRpc, type Rpc } from './rpc.js';
import { MapEntry } from './schema.js';

const Request = {
  name: 1,
  schema: 2,
  replicas: 4,
  splitsAndBounds: 6,
  partitionSchema: 7,
  config: 9,
  comment: 13,
  allowNoRanges: 14,
} as const;
const MasterFeature = { rangeSpecificHash: 8, immutableColumn: 10, autoIncrementingColumn: 11 } as const;

export interface NewTable {
  name: string;
  columns: KuduColumn[];
  keyCount: number;
  hash: HashDimension[];
  rangeColumns: number[];
  splits: Cells[];
  /** Undefined for ranges that cover every key. */
  bounds: RangeBounds[] | undefined;
  replicas: number | undefined;
  comment: string | undefined;
  config: Readonly<Record<string, string>>;
}

/** What a master must support to create these. */
export function featuresFor(columns: readonly KuduColumn[], ranges: readonly RangeBounds[]): number[] {
  const features: number[] = [];
  if (ranges.some(({ hash }) => hash !== undefined)) features.push(MasterFeature.rangeSpecificHash);
  if (columns.some(({ immutable }) => immutable)) features.push(MasterFeature.immutableColumn);
  if (columns.some(({ autoIncrementing }) => autoIncrementing)) features.push(MasterFeature.autoIncrementingColumn);
  return features;
}

function writePartitioning(out: MessageWriter, { columns, hash, rangeColumns, splits, bounds = [] }: NewTable): void {
  // If one range has a hash of its own, all must be listed with theirs.
  const isCustom = bounds.some((range) => range.hash !== undefined);
  if (!isCustom) writeBounds(out, Request.splitsAndBounds, columns, bounds, splits);
  writeHash(out.open(Request.partitionSchema), PartitionSchema.hash, columns, hash);
  writeColumnNames(out.open(PartitionSchema.range), columns, rangeColumns).join();
  for (const range of isCustom ? bounds : []) {
    writeBounds(out.open(PartitionSchema.customRanges), RangeWithHash.bounds, columns, [range]);
    writeHash(out, RangeWithHash.hash, columns, range.hash ?? hash).join();
  }
  out.join();
}

export function createTable(table: NewTable): Rpc<void> {
  const { columns, bounds } = table;
  const write = (out: MessageWriter): void => {
    out.text(Request.name, table.name).number(Request.replicas, table.replicas).text(Request.comment, table.comment);
    out.flag(Request.allowNoRanges, bounds?.length === 0).open(Request.schema);
    for (const [index, column] of columns.entries())
      writeNewColumn(out, Schema.columns, column, index < table.keyCount);
    writePartitioning(out.join(), table);
    for (const [key, value] of Object.entries(table.config))
      out.open(Request.config).text(MapEntry.key, key).text(MapEntry.value, value).join();
  };
  return masterRpc('CreateTable', write, empty, featuresFor(columns, bounds ?? []));
}
