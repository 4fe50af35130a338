import { MillpondError } from '../base/errors.js';
import { kindOf, quote, suggest } from '../base/text.js';
import { isFields } from './fields.js';
import type { Layout } from './layout.js';
import type { Cell } from './values.js';

export type Comparison = 'eq' | 'gt' | 'gte' | 'lt' | 'lte';

/** One test of the column at `index`. A row must pass all; a null passes only `null`. `cells` may be empty. */
export type Condition =
  | { index: number; test: Comparison; cell: Cell }
  | { index: number; test: 'in'; cells: Cell[] }
  | { index: number; test: 'null' | 'notNull' };

const TESTS = ['gt', 'gte', 'lt', 'lte', 'in', 'not'];

/** Checks a `where` against the columns. */
export function conditionsOf(layout: Layout, where: unknown): Condition[] {
  if (!isFields(where)) {
    const kind = typeof where === 'object' && where !== null ? 'another kind of object' : kindOf(where);
    const message = `${layout.subject}: where must be a plain object, not ${kind}; {} matches every row`;
    throw new MillpondError('INVALID_VALUE', message);
  }
  const conditions: Condition[] = [];
  for (const name in where) {
    const index = layout.indexOf(name);
    const wanted = where[name];
    if (wanted === null) conditions.push({ index, test: 'null' });
    else if (!isFields(wanted)) conditions.push({ index, test: 'eq', cell: operand(layout, index, wanted) });
    else {
      const tests = Object.entries(wanted);
      if (tests.length === 0) throw layout.invalid(index, `has an empty condition; give one of ${TESTS.join(', ')}`);
      for (const [test, value] of tests) conditions.push(conditionOf(layout, index, test, value));
    }
  }
  return conditions;
}

function conditionOf(layout: Layout, index: number, test: string, value: unknown): Condition {
  if (!TESTS.includes(test)) throw layout.invalid(index, `has the unknown test ${quote(test)}${suggest(test, TESTS)}`);
  if (test === 'not') {
    if (value !== null) throw layout.invalid(index, 'can be tested with "not" only as { not: null }');
    return { index, test: 'notNull' };
  }
  if (test !== 'in') return { index, test: test as Comparison, cell: operand(layout, index, value) };
  if (!Array.isArray(value)) throw layout.invalid(index, `needs a list for "in", not ${kindOf(value)}`);
  return { index, test, cells: Array.from(value, (item) => operand(layout, index, item)) };
}

function operand(layout: Layout, index: number, value: unknown): Cell {
  if (value === undefined) throw layout.invalid(index, 'is compared with undefined; leave it out to match every row');
  const cell = layout.cell(index, value);
  if (Array.isArray(cell)) throw layout.invalid(index, 'can be tested only for null');
  if (Number.isNaN(cell)) throw layout.invalid(index, 'cannot be compared with NaN');
  return cell;
}
