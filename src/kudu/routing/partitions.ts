import type { Cells } from '../../rows/layout.js';
import { type KuduColumn, leastBytes } from '../wire/cells.js';
import { bucketFor, type HashDimension, keyText } from '../wire/keys.js';
import type { TabletLocation } from '../messages/locations.js';
import { Refusal } from '../messages/refusals.js';
import type { TableSchema } from '../messages/schema.js';

/** One range of a table. Its bounds are encoded keys, a character a byte; empty means unbounded. */
export interface Range<Tablet> {
  readonly lower: string;
  readonly upper: string;
  readonly hash: readonly HashDimension[];
  /** In the order of their buckets, the first dimension changing slowest. */
  readonly tablets: readonly Tablet[];
}

function byBuckets(a: TabletLocation, b: TabletLocation): number {
  return a.buckets.reduce((order, bucket, index) => order || bucket - (b.buckets[index] as number), 0);
}

/** A bound from the schema, encoded. A column that it leaves out stands for its least value. */
function boundText({ columns, rangeColumns }: TableSchema, cells: Cells): string {
  if (cells.every((cell) => cell === undefined)) return '';
  return keyText(
    columns,
    rangeColumns,
    columns.map((column, index) => cells[index] ?? leastBytes(column)),
  );
}

/** Which tablet holds which keys. */
export class Partitions<Tablet> {
  /** In order. There may be gaps between them. */
  readonly ranges: readonly Range<Tablet>[];
  readonly columns: readonly KuduColumn[];
  readonly rangeColumns: readonly number[];
  /** The one range, if it has no bounds. */
  readonly #whole: Range<Tablet> | undefined;

  constructor(
    schema: TableSchema,
    locations: readonly TabletLocation[],
    tabletAt: (location: TabletLocation) => Tablet,
  ) {
    this.columns = schema.columns;
    this.rangeColumns = schema.rangeColumns;
    const custom = schema.customRanges.map(({ bounds: [lower, upper], hash }) => {
      return { lower: boundText(schema, lower), upper: boundText(schema, upper), hash };
    });
    const groups = new Map<string, TabletLocation[]>();
    for (const location of locations) {
      if (groups.get(location.lower)?.push(location) === undefined) groups.set(location.lower, [location]);
    }
    this.ranges = [...groups.keys()].sort().map((lower) => {
      const group = (groups.get(lower) as TabletLocation[]).sort(byBuckets);
      const { hash } = custom.find((range) => holds(range, lower)) ?? schema;
      if (group.length !== hash.reduce((count, { buckets }) => count * buckets, 1)) {
        throw new Refusal(
          'SERVER_ERROR',
          "the table's tablets do not match its partitioning, which may be changing",
          'wait',
        );
      }
      return { lower, upper: (group[0] as TabletLocation).upper, hash, tablets: group.map(tabletAt) };
    });
    this.#whole = this.ranges.find(({ lower, upper }) => lower === '' && upper === '');
  }

  /** Undefined if no range holds the key. */
  tabletFor(key: Cells): Tablet | undefined {
    let range = this.#whole;
    if (range === undefined) {
      const text = keyText(this.columns, this.rangeColumns, key);
      range = this.ranges[this.firstEndingAfter(text)];
      if (range === undefined || text < range.lower) return undefined;
    }
    let position = 0;
    for (const dimension of range.hash)
      position = position * dimension.buckets + bucketFor(this.columns, dimension, key);
    return range.tablets[position];
  }

  /** The position of the range that holds this key, or else of the next. */
  firstEndingAfter(key: string): number {
    let low = 0;
    for (let high = this.ranges.length; low < high; ) {
      const middle = (low + high) >> 1;
      const { upper } = this.ranges[middle] as Range<Tablet>;
      if (upper === '' || key < upper) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

function holds({ lower, upper }: { lower: string; upper: string }, key: string): boolean {
  return lower <= key && (upper === '' || key < upper);
}
