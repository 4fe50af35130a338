import type { Column } from '../../rows/columns.js';
import type { Int64 } from '../../rows/int64.js';
import type { Layout } from '../../rows/layout.js';
import type { ReadOptions } from '../../rows/read-options.js';
import { timestampOf } from '../../rows/timestamps.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import { type Comparison, type Condition, conditionsOf } from '../../rows/where.js';
import { columnText, literal } from './tql.js';

const OPERATORS: Record<Comparison, string> = { eq: '=', gt: '>', gte: '>=', lt: '<', lte: '<=' };

const KEYS_PER_QUERY = 50;
/** The server tries each value on each row, so a longer list for another column is quicker to look up here. */
const LONGEST_LIST = 1000;

/** A balanced tree, because the server recurses as deep as the expression goes. */
function anyOf(tests: readonly string[], from = 0, to: number = tests.length): string {
  if (to - from <= 1) return tests[from] ?? literal(false);
  const middle = (from + to) >> 1;
  return `(${anyOf(tests, from, middle)} OR ${anyOf(tests, middle, to)})`;
}

/** Whether a value that sorts below (-1), with (0) or above (1) the operand passes. */
function passes(test: Comparison, order: number): boolean {
  return order === 0 ? test !== 'gt' && test !== 'lt' : test.startsWith(order < 0 ? 'lt' : 'gt');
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

/** TQL cannot test a blob at all, not even for null, and cannot say which of two texts is greater. */
function isBeyondTql(layout: Layout, condition: Condition): boolean {
  const { type } = layout.columns[condition.index] as Column;
  if ('cells' in condition && condition.cells.length > LONGEST_LIST) return true;
  return type === 'binary' || (type === 'string' && /^[gl]t/.test(condition.test));
}

/** Text sorts by its UTF-8. */
function bytesOf(value: unknown): Uint8Array {
  return typeof value === 'string' ? Buffer.from(value) : (value as Uint8Array);
}

function rowTest(layout: Layout, condition: Condition): (row: Row) => boolean {
  const { name, type } = layout.columns[condition.index] as Column;
  if ('cell' in condition) {
    const operand = bytesOf(condition.cell);
    return (row) => row[name] !== null && passes(condition.test, Buffer.compare(bytesOf(row[name]), operand));
  }
  if (!('cells' in condition)) return (row) => (row[name] === null) === (condition.test === 'null');
  const keyOf = (cell: Cell): Cell => (type === 'binary' ? Buffer.from(cell as Uint8Array).toString('latin1') : cell);
  const cellOf = (value: unknown): Cell => (type === 'string' ? (value as Cell) : layout.cell(condition.index, value));
  const wanted = new Set(condition.cells.map(keyOf));
  return (row) => row[name] !== null && wanted.has(keyOf(cellOf(row[name])));
}

/** A `search` as queries, and what remains to be done to their rows. */
export interface Search {
  /** No row is found by two of them. */
  readonly texts: readonly string[];
  /** Rows are yet to be dropped here, so they are best read a page at a time. */
  readonly filters: boolean;
  /** The limit for the next query; 0 once enough rows have been found. */
  limit(): number;
  finish(rows: Row[]): Row[];
}

/** The server takes time by the square of a list's length, so a long list of keys is asked for in parts. */
function keyLists(layout: Layout, cells: Cell[]): string[] {
  const keys = [...new Set(cells)];
  return Array.from({ length: Math.ceil(keys.length / KEYS_PER_QUERY) }, (_, part) =>
    conditionText(layout, {
      index: 0,
      test: 'in',
      cells: keys.slice(part * KEYS_PER_QUERY, (part + 1) * KEYS_PER_QUERY),
    }),
  );
}

export function planSearch(layout: Layout, where: unknown, { columns, limit = Infinity }: ReadOptions): Search {
  const ours: ((row: Row) => boolean)[] = [];
  const tests: string[] = [];
  let lists: string[] | undefined;
  for (const one of conditionsOf(layout, where)) {
    if ('cells' in one && one.index === 0 && layout.keyCount === 1) lists = keyLists(layout, one.cells);
    else if (isBeyondTql(layout, one)) ours.push(rowTest(layout, one));
    else tests.push(conditionText(layout, one));
  }
  const textOf = (all: string[]): string => (all.length === 0 ? 'select *' : `select * where ${all.join(' AND ')}`);
  const pick = picker(layout, columns);
  const filters = ours.length > 0;
  let left = limit;
  return {
    texts: lists?.map((list) => textOf([list, ...tests])) ?? [textOf(tests)],
    filters,
    limit: () => (filters && left > 0 ? Infinity : left),
    finish(rows) {
      const kept = filters ? rows.filter((row) => ours.every((test) => test(row))) : rows;
      if (kept.length > left) kept.length = left;
      left -= kept.length;
      return pick(kept);
    },
  };
}

/** TQL selects only whole rows, so columns are picked here. */
function picker(layout: Layout, columns: readonly string[] | undefined): (rows: Row[]) => Row[] {
  if (columns === undefined) return (rows) => rows;
  const names = layout.projection(columns).map((index) => layout.columns[index]?.name as string);
  // A copy of this has every name as its own, `__proto__` included.
  const blank: Row = Object.fromEntries(names.map((name) => [name, null]));
  return (rows) =>
    rows.map((row) => {
      const picked = { ...blank };
      for (const name of names) picked[name] = row[name];
      return picked;
    });
}
