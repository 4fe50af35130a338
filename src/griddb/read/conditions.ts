import type { Column } from '../../rows/columns.js';
import type { Layout } from '../../rows/layout.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import { type Comparison, type Condition, conditionsOf } from '../../rows/where.js';

export const OPERATORS: Record<Comparison, string> = { eq: '=', gt: '>', gte: '>=', lt: '<', lte: '<=' };
/** The server tries each value on each row, so a longer list is quicker to look up here. */
export const LONGEST_LIST = 1000;

/** `conditionsOf`, for a server that sorts NaN above every number: no range may take it in. */
export function checkWhere(layout: Layout, where: unknown): Condition[] {
  return conditionsOf(layout, where).flatMap((condition): Condition[] => {
    const { index, test } = condition;
    const { type } = layout.columns[index] as Column;
    const isOpen = (test === 'gt' || test === 'gte') && (type === 'float' || type === 'double');
    return isOpen ? [condition, { index, test: 'lte', cell: Infinity }] : [condition];
  });
}

/** A balanced tree, because the server recurses as deep as the expression goes. */
export function anyOf(tests: readonly string[], from = 0, to: number = tests.length): string {
  if (to - from <= 1) return tests[from] ?? '(1=0)';
  const middle = (from + to) >> 1;
  return `(${anyOf(tests, from, middle)} OR ${anyOf(tests, middle, to)})`;
}

/** The server's order: text sorts by its UTF-8. NaN has no place in it. */
export function compareCells(a: Cell, b: Cell): number {
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  if (typeof a === 'object') return Buffer.compare(a as Uint8Array, b as Uint8Array);
  return a < b ? -1 : a > b ? 1 : a === b ? 0 : NaN;
}

/** Whether a value that sorts below (-1), with (0) or above (1) the operand passes. */
export function passes(test: Comparison, order: number): boolean {
  if (order === 0) return test !== 'gt' && test !== 'lt';
  return order < 0 ? test.startsWith('lt') : order > 0 && test.startsWith('gt');
}

/** A condition as a test of rows that have been read. */
export function rowTest(layout: Layout, condition: Condition): (row: Row) => boolean {
  const { name, type } = layout.columns[condition.index] as Column;
  // Stored text may be such as we would refuse to write.
  const cellOf = (value: unknown): Cell => (type === 'string' ? (value as Cell) : layout.cell(condition.index, value));
  if ('cell' in condition) {
    return (row) => row[name] !== null && passes(condition.test, compareCells(cellOf(row[name]), condition.cell));
  }
  if (!('cells' in condition)) return (row) => (row[name] === null) === (condition.test === 'null');
  const keyOf = (cell: Cell): Cell => (type === 'binary' ? Buffer.from(cell as Uint8Array).toString('latin1') : cell);
  const wanted = new Set(condition.cells.map(keyOf));
  return (row) => row[name] !== null && wanted.has(keyOf(cellOf(row[name])));
}

export function keyEquals(key: readonly Cell[]): Condition[] {
  return key.map((cell, index) => ({ index, test: 'eq', cell }));
}

/** Where other conditions list a column's values, those above `cell` are known here, and the server need not compare. */
function above(layout: Layout, conditions: readonly Condition[], index: number, cell: Cell): Condition {
  for (const one of conditions) {
    const listed = 'cells' in one ? one.cells : one.test === 'eq' ? [one.cell] : undefined;
    if (one.index !== index || listed === undefined || (listed.length > LONGEST_LIST && layout.keyCount > 1)) continue;
    return { index, test: 'in', cells: listed.filter((other) => compareCells(other, cell) > 0) };
  }
  return { index, test: 'gt', cell };
}

/**
 * The keys above `after` as ranges, in rising order, each of which the key's index can serve.
 * Above (1, 2) come `a = 1 and b > 2`, then `a > 1`. With no `after` there is one range, of all keys.
 */
export function rangesAfter(layout: Layout, conditions: readonly Condition[], after: unknown): Condition[][] {
  if (after === undefined) return [[]];
  const key = layout.key(after);
  return key
    .map((cell, index) => [...keyEquals(key.slice(0, index)), above(layout, conditions, index, cell)])
    .filter((range) => !range.some((one) => 'cells' in one && one.cells.length === 0))
    .reverse();
}

/** TQL cannot say which of two texts is greater. */
export function ordersText(layout: Layout, { index, test }: Condition): boolean {
  return layout.columns[index]?.type === 'string' && /^[gl]t/.test(test);
}

/** Keeps the columns that were asked for. */
export function picker(layout: Layout, columns: readonly string[] | undefined): (rows: Row[]) => Row[] {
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
