import type { Cells } from '../../rows/layout.js';
import type { Cell } from '../../rows/values.js';
import { bucketFor, type HashDimension, keyText } from '../wire/keys.js';
import type { Predicate } from '../messages/scan.js';
import type { Partitions, Range } from './partitions.js';

/** Past this many combinations of listed values, a further column is not used to narrow a scan. */
const MOST_COMBINATIONS = 10_000;

/** Every combination of the values listed for the leading columns of `indexes`, and how many columns that fixes. */
function combinations(indexes: readonly number[], predicates: readonly Predicate[]): { keys: Cells[]; fixed: number } {
  let keys: Cells[] = [[]];
  let fixed = 0;
  for (const index of indexes) {
    const listed = predicates.find((predicate) => predicate.index === index && predicate.test === 'in');
    if (listed?.test !== 'in' || keys.length * listed.cells.length > MOST_COMBINATIONS) break;
    const longer: Cells[] = [];
    for (const key of keys) for (const cell of listed.cells) longer.push(withCell(key, index, cell));
    keys = longer;
    fixed++;
  }
  return { keys, fixed };
}

function withCell(key: Cells, index: number, cell: Cell | undefined): Cells {
  const cells = key.slice();
  cells[index] = cell;
  return cells;
}

/** The least text above all that begin with `prefix`; empty if there is none. */
function pastPrefix(prefix: string): string {
  let end = prefix.length;
  while (prefix[end - 1] === '\xff') end--;
  return end === 0 ? '' : prefix.slice(0, end - 1) + String.fromCharCode(prefix.charCodeAt(end - 1) + 1);
}

/** Spans of range keys outside which no row can match. */
function spansOf<T>({ columns, rangeColumns }: Partitions<T>, predicates: readonly Predicate[]): [string, string][] {
  const { keys, fixed } = combinations(rangeColumns, predicates);
  const next = rangeColumns[fixed];
  let lower: Cell | undefined;
  let upper: Cell | undefined;
  for (const predicate of predicates) {
    if (predicate.index !== next || predicate.test !== 'range') continue;
    lower ??= predicate.lower;
    upper ??= predicate.upper;
  }
  return keys.map((key) => {
    const prefix = keyText(columns, rangeColumns, key);
    if (next === undefined) return [prefix, `${prefix}\0`];
    const bound = (cell: Cell | undefined): string => keyText(columns, rangeColumns, withCell(key, next, cell));
    return [bound(lower), upper === undefined ? pastPrefix(prefix) : bound(upper)];
  });
}

/** The positions, within a range, of the tablets whose buckets may match. */
function positionsOf<T>(
  { columns }: Partitions<T>,
  hash: readonly HashDimension[],
  predicates: readonly Predicate[],
): number[] {
  let positions = [0];
  for (const dimension of hash) {
    const { keys, fixed } = combinations(dimension.columns, predicates);
    const buckets =
      fixed < dimension.columns.length
        ? [...Array(dimension.buckets).keys()]
        : [...new Set(keys.map((key) => bucketFor(columns, dimension, key)))].sort((a, b) => a - b);
    const deeper: number[] = [];
    for (const position of positions) for (const bucket of buckets) deeper.push(position * dimension.buckets + bucket);
    positions = deeper;
  }
  return positions;
}

/** The tablets that may hold a match, range by range. `hasGap` says that a match might lie in no known range. */
export function prune<T>(
  partitions: Partitions<T>,
  predicates: readonly Predicate[],
): { byRange: T[][]; hasGap: boolean } {
  const { ranges } = partitions;
  const chosen = new Set<number>();
  let hasGap = false;
  for (const [lower, upper] of spansOf(partitions, predicates)) {
    // Where the span is still uncovered; undefined once it is covered to its end.
    let from: string | undefined = lower;
    for (let at = partitions.firstEndingAfter(lower); from !== undefined; at++) {
      const range: Range<T> | undefined = ranges[at];
      hasGap ||= range === undefined || range.lower > from;
      if (range === undefined || (upper !== '' && range.lower >= upper)) break;
      chosen.add(at);
      from = range.upper === '' || (upper !== '' && range.upper >= upper) ? undefined : range.upper;
    }
  }
  const byHash = new Map<unknown, number[]>();
  const tabletsOf = ({ hash, tablets }: Range<T>): T[] => {
    const positions = byHash.get(hash) ?? positionsOf(partitions, hash, predicates);
    byHash.set(hash, positions);
    return positions.map((position) => tablets[position] as T);
  };
  return { byRange: [...chosen].sort((a, b) => a - b).map((at) => tabletsOf(ranges[at] as Range<T>)), hasGap };
}
