import { isDeepStrictEqual } from 'node:util';
import type { Cells } from '../../rows/layout.js';
import type { Cell } from '../../rows/values.js';
import type { Condition } from '../../rows/where.js';
import { type KuduColumn, nextCell } from '../wire/cells.js';
import type { Predicate } from '../messages/scan.js';

/** Kudu's ranges have one shape, so `gt` and `lte` use the next value up. Undefined means that no row can match. */
function predicateOf(column: KuduColumn, condition: Condition): Predicate | undefined {
  const { index } = condition;
  if (!('cell' in condition)) return condition.test === 'in' && condition.cells.length === 0 ? undefined : condition;
  const { test, cell } = condition;
  if (test === 'eq') return { index, test: 'in', cells: [cell] };
  if (test === 'gte') return { index, test: 'range', lower: cell };
  if (test === 'lt') return { index, test: 'range', upper: cell };
  const next = nextCell(column, cell);
  if (test === 'gt') return next === undefined ? undefined : { index, test: 'range', lower: next };
  return next === undefined ? { index, test: 'notNull' } : { index, test: 'range', upper: next };
}

/** Undefined means that no row can match. */
export function predicatesOf(
  columns: readonly KuduColumn[],
  conditions: readonly Condition[],
): Predicate[] | undefined {
  const predicates = conditions.map((condition) => predicateOf(columns[condition.index] as KuduColumn, condition));
  return predicates.includes(undefined) ? undefined : (predicates as Predicate[]);
}

/** By position, the cells of the key's columns that can have only one value. */
export function fixedCells(predicates: readonly Predicate[], keyCount: number): Cells {
  const cells: Cells = [];
  for (const predicate of predicates) {
    const isFixed = predicate.index < keyCount && predicate.test === 'in' && predicate.cells.length === 1;
    if (isFixed) cells[predicate.index] = predicate.cells[0];
  }
  return cells;
}

/** What is true of every key past `after` that has the `fixed` cells. It serves to rule tablets out. */
export function predicatesAfter(after: readonly Cell[], fixed: Cells): Predicate[] {
  const predicates: Predicate[] = [];
  for (const [index, lower] of after.entries()) {
    predicates.push({ index, test: 'range', lower });
    if (!isDeepStrictEqual(fixed[index], lower)) break;
  }
  return predicates;
}
