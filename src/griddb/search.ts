import type { Column } from '../rows/columns.js';
import type { Int64 } from '../rows/int64.js';
import type { Layout } from '../rows/layout.js';
import type { ReadOptions } from '../rows/read-options.js';
import { timestampOf } from '../rows/timestamps.js';
import type { Row } from '../rows/types.js';
import type { Cell } from '../rows/values.js';
import { type Comparison, type Condition, conditionsOf } from '../rows/where.js';
import { columnText, literal } from './tql.js';

const OPERATORS: Record<Comparison, string> = { eq: '=', gt: '>', gte: '>=', lt: '<', lte: '<=' };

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
function isBeyondTql(layout: Layout, { index, test }: Condition): boolean {
  const { type } = layout.columns[index] as Column;
  return type === 'binary' || (type === 'string' && /^[gl]t/.test(test));
}

/** Text sorts by its UTF-8. */
function bytesOf(value: unknown): Uint8Array {
  return typeof value === 'string' ? Buffer.from(value) : (value as Uint8Array);
}

function rowTest(layout: Layout, condition: Condition): (row: Row) => boolean {
  const { name } = layout.columns[condition.index] as Column;
  if ('cell' in condition) {
    const operand = bytesOf(condition.cell);
    return (row) => row[name] !== null && passes(condition.test, Buffer.compare(bytesOf(row[name]), operand));
  }
  if (!('cells' in condition)) return (row) => (row[name] === null) === (condition.test === 'null');
  const textOf = (bytes: unknown): string => Buffer.from(bytes as Uint8Array).toString('latin1');
  const wanted = new Set(condition.cells.map(textOf));
  return (row) => row[name] !== null && wanted.has(textOf(row[name]));
}

/** A `search` as a query, and what remains to be done to its rows. */
export interface Search {
  readonly text: string;
  readonly limit: number;
  /** Rows are yet to be dropped here, so they are best read a page at a time. */
  readonly filters: boolean;
  readonly finish: (rows: Row[]) => Row[];
}

export function planSearch(layout: Layout, where: unknown, { columns, limit = Infinity }: ReadOptions): Search {
  const conditions = conditionsOf(layout, where);
  const ours = conditions.filter((one) => isBeyondTql(layout, one)).map((one) => rowTest(layout, one));
  const tests = conditions.filter((one) => !isBeyondTql(layout, one)).map((one) => conditionText(layout, one));
  const text = tests.length === 0 ? 'select *' : `select * where ${tests.join(' AND ')}`;
  const pick = picker(layout, columns);
  if (ours.length === 0) return { text, limit, filters: false, finish: pick };
  const matches = (row: Row): boolean => ours.every((test) => test(row));
  let left = limit;
  return {
    text,
    limit: limit === 0 ? 0 : Infinity,
    filters: true,
    finish(rows) {
      const kept = rows.filter(matches).slice(0, left);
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
