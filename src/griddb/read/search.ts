import { MillpondError } from '../../base/errors.js';
import type { Column } from '../../rows/columns.js';
import type { Int64 } from '../../rows/int64.js';
import type { Layout } from '../../rows/layout.js';
import { type ReadOptions, wantsKeyOrder } from '../../rows/read-options.js';
import { timestampOf } from '../../rows/timestamps.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import type { Comparison, Condition } from '../../rows/where.js';
import {
  anyOf,
  checkWhere,
  compareCells,
  LONGEST_LIST,
  OPERATORS,
  ordersText,
  passes,
  picker,
  rangesAfter,
  rowTest,
} from './conditions.js';
import { columnText, literal } from './tql.js';

const KEYS_PER_QUERY = 50;

/** What a `search` asks for, checked against the columns. */
export interface Criteria {
  readonly conditions: readonly Condition[];
  /** Ranges of keys in rising order, in one of which a row must lie. */
  readonly ranges: readonly Condition[][];
  readonly isOrdered: boolean;
  readonly limit: number;
  readonly columns: readonly string[] | undefined;
}

export function checkSearch(layout: Layout, where: unknown, options: ReadOptions): Criteria {
  if (layout.keyCount === 0 && 'after' in options) {
    throw new MillpondError('INVALID_OPTION', `${layout.subject} has no key, so it takes no "after"`);
  }
  const conditions = checkWhere(layout, where);
  const { columns, limit = Infinity, after } = options;
  const isOrdered = layout.keyCount > 0 && wantsKeyOrder(options);
  return { conditions, ranges: rangesAfter(layout, conditions, after), isOrdered, limit, columns };
}

/** Whether TQL cannot skip to where the page begins. */
export function startsAfterText(layout: Layout, { ranges }: Criteria): boolean {
  return ranges.some((range) => range.some((one) => ordersText(layout, one)));
}

function conditionText(layout: Layout, condition: Condition): string {
  const { index } = condition;
  const { type, precision = 3 } = layout.columns[index] ?? {};
  const name = columnText(layout, index);
  const compare = (test: Comparison, cell: Cell): string => {
    // A boolean column is a condition in itself.
    if (type === 'bool') {
      const wanted = [false, true].filter((value) => passes(test, Number(value) - Number(cell)));
      return anyOf(wanted.map((value) => (value ? name : `(NOT ${name})`)));
    }
    return `${name} ${OPERATORS[test]} ${literal(type === 'timestamp' ? timestampOf(cell as Int64, precision) : cell)}`;
  };
  if ('cell' in condition) return compare(condition.test, condition.cell);
  if ('cells' in condition) return anyOf([...new Set(condition.cells)].map((cell) => compare('eq', cell)));
  return `${name} IS ${condition.test === 'null' ? '' : 'NOT '}NULL`;
}

/** TQL cannot test a blob at all, not even for null. */
function isBeyondTql(layout: Layout, condition: Condition): boolean {
  if ('cells' in condition && condition.cells.length > LONGEST_LIST) return true;
  return (layout.columns[condition.index] as Column).type === 'binary' || ordersText(layout, condition);
}

/** The server takes time by the square of a list's length, so a long list of keys is asked for in parts. */
function keyLists(cells: Cell[], isOrdered: boolean): Condition[][] {
  const keys = [...new Set(cells)];
  if (isOrdered) keys.sort(compareCells);
  return Array.from({ length: Math.ceil(keys.length / KEYS_PER_QUERY) }, (_, part) => [
    { index: 0, test: 'in', cells: keys.slice(part * KEYS_PER_QUERY, (part + 1) * KEYS_PER_QUERY) },
  ]);
}

/** A `search` as TQL, and what remains to be done to the rows. */
export class Search {
  /** Rows are yet to be dropped here, so they are best read a page at a time. */
  readonly filters: boolean;
  /** For each query, what follows `select *`. No row is found by two of them. */
  readonly clauses: readonly string[];
  readonly #tests: ((row: Row) => boolean)[] = [];
  readonly #pick: (rows: Row[]) => Row[];
  #left: number;

  constructor(layout: Layout, criteria: Criteria) {
    const { isOrdered } = criteria;
    const isKeyList = (one: Condition): one is Condition & { cells: Cell[] } =>
      'cells' in one && one.index === 0 && layout.keyCount === 1;
    let { ranges } = criteria;
    if (startsAfterText(layout, criteria)) {
      const tests = ranges.map((range) => range.map((one) => rowTest(layout, one)));
      this.#tests.push((row) => tests.some((range) => range.every((test) => test(row))));
      ranges = [[]];
    }
    // A range's list is what `after` leaves of the other.
    const list = ranges[0]?.find(isKeyList) ?? criteria.conditions.find(isKeyList);
    if (list !== undefined && ranges.length > 0) ranges = keyLists(list.cells, isOrdered);
    const shared: Condition[] = [];
    for (const one of criteria.conditions) {
      if (isKeyList(one)) continue;
      if (isBeyondTql(layout, one)) this.#tests.push(rowTest(layout, one));
      else shared.push(one);
    }
    const keyNames = layout.columns.slice(0, layout.keyCount).map((_, index) => columnText(layout, index));
    this.clauses = ranges.map((range) => {
      const all = [...range, ...shared];
      // Only with a test of the key does the server walk its index, where it would sort every row.
      if (isOrdered && !all.some(({ index }) => index === 0)) all.push({ index: 0, test: 'notNull' });
      const where = all.length === 0 ? '' : ` where ${all.map((one) => conditionText(layout, one)).join(' AND ')}`;
      return isOrdered ? `${where} order by ${keyNames.join(', ')}` : where;
    });
    this.filters = this.#tests.length > 0;
    this.#pick = picker(layout, criteria.columns);
    this.#left = criteria.limit;
  }

  get texts(): string[] {
    return this.clauses.map((clause) => `select *${clause}`);
  }

  /** The limit for the next query; 0 once enough rows have been found. */
  limit(): number {
    return this.filters && this.#left > 0 ? Infinity : this.#left;
  }

  finish(rows: Row[]): Row[] {
    const kept = this.filters ? rows.filter((row) => this.#tests.every((test) => test(row))) : rows;
    if (kept.length > this.#left) kept.length = this.#left;
    this.#left -= kept.length;
    return this.#pick(kept);
  }
}

export function planSearch(layout: Layout, where: unknown, options: ReadOptions): Search {
  return new Search(layout, checkSearch(layout, where, options));
}
