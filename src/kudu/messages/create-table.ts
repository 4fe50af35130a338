import type { Cells } from '../../rows/layout.js';
import type { KuduColumn } from '../wire/cells.js';
import type { HashDimension } from '../wire/keys.js';
import type { Out } from '../wire/protobuf.js';
import { OPERATIONS, RowOperations, writeRows } from '../wire/row-operations.js';
import { masterRpc, type Rpc } from './rpc.js';
import { openColumn } from './schema.js';

/** Features that an older master would ignore in silence, unless told that they are required. */
const RANGE_SPECIFIC_HASH = 8;
const IMMUTABLE_COLUMNS = 10;

export interface NewTable {
  name: string;
  columns: KuduColumn[];
  keyCount: number;
  hash: HashDimension[];
  rangeColumns: number[];
  splits: Cells[];
  bounds: { lower: Cells; upper: Cells; hash: HashDimension[] | undefined }[];
  replicas: number | undefined;
}

export function createTable(table: NewTable): Rpc<void> {
  const { columns, bounds } = table;
  const isCustom = bounds.some(({ hash }) => hash !== undefined);
  const writeNames = (out: Out, indexes: number[]): Out => {
    for (const index of indexes)
      out
        .open(1)
        .text(2, (columns[index] as KuduColumn).name)
        .join();
    return out;
  };
  const writeHash = (out: Out, field: number, hash: HashDimension[]): void => {
    for (const one of hash) writeNames(out.open(field), one.columns).number(2, one.buckets).number(3, one.seed).join();
  };
  const rows = new RowOperations();
  const writeEdges = (out: Out, field: number, splits: Cells[], ranges: NewTable['bounds']): void => {
    rows.begin(columns);
    for (const split of splits) rows.add(OPERATIONS.split, split);
    for (const { lower, upper } of ranges) {
      rows.add(OPERATIONS.lower, lower);
      rows.add(OPERATIONS.upper, upper);
    }
    writeRows(out, field, rows.finish());
  };
  const write = (out: Out): void => {
    out.text(1, table.name).number(4, table.replicas).open(2);
    for (const [index, column] of columns.entries()) {
      const { defaultBytes, immutable } = column;
      openColumn(out, 1, column, index < table.keyCount)
        .blob(6, defaultBytes)
        .blob(7, defaultBytes)
        .flag(13, immutable)
        .join();
    }
    out.join();
    if (!isCustom) writeEdges(out, 6, table.splits, bounds);
    writeHash(out.open(7), 1, table.hash);
    writeNames(out.open(2), table.rangeColumns).join();
    for (const range of isCustom ? bounds : []) {
      writeEdges(out.open(5), 1, [], [range]);
      writeHash(out, 2, range.hash ?? table.hash);
      out.join();
    }
    out.join();
  };
  const features = isCustom ? [RANGE_SPECIFIC_HASH] : [];
  if (columns.some(({ immutable }) => immutable)) features.push(IMMUTABLE_COLUMNS);
  return masterRpc('CreateTable', write, () => {}, features);
}
