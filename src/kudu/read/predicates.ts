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

/** The key, if the conditions name all of one. */
export function keyIn(conditions: readonly Condition[], keyCount: number): Cell[] | undefined {
  const key: Cell[] = [];
  while (key.length < keyCount) {
    const found = conditions.find(({ index, test }) => index === key.length && test === 'eq');
    if (found?.test !== 'eq') return undefined;
    key.push(found.cell);
  }
  return key;
}

/** The floating-point columns that are compared with something. Kudu takes a stored NaN as equal to any number. */
export function comparedFloats(columns: readonly KuduColumn[], conditions: readonly Condition[]): number[] {
  const floats: number[] = [];
  for (const { index, test } of conditions) {
    const { type } = columns[index] as KuduColumn;
    if ((type === 'float' || type === 'double') && test !== 'null' && test !== 'notNull') floats.push(index);
  }
  return floats;
}
