// Tests that the client must make, because a server would get them wrong.
import type { Cell } from '../../rows/values.js';
import type { Condition } from '../../rows/where.js';
import type { Predicate } from '../messages/scan.js';
import type { Table } from '../routing/table.js';
import { cellBytes, type KuduColumn, nextCell } from '../wire/cells.js';
import { keyText } from '../wire/keys.js';
import type { RowBlock } from '../wire/row-block.js';

/** A test of the column at `index`, whose cell lies at `cell` in the block. */
export interface Filter {
  readonly index: number;
  readonly passes: (block: RowBlock, cell: number) => boolean;
}

const floatIsNumber = ({ view }: RowBlock, cell: number): boolean => !Number.isNaN(view.getFloat32(cell, true));
const doubleIsNumber = ({ view }: RowBlock, cell: number): boolean => !Number.isNaN(view.getFloat64(cell, true));

/** Kudu takes a stored NaN as equal to any number. */
export function nanFilters(columns: readonly KuduColumn[], conditions: readonly Condition[]): Filter[] {
  const filters: Filter[] = [];
  for (const { index, test } of conditions) {
    const { type } = columns[index] as KuduColumn;
    if ((type !== 'float' && type !== 'double') || test === 'null' || test === 'notNull') continue;
    if (filters.at(-1)?.index !== index)
      filters.push({ index, passes: type === 'float' ? floatIsNumber : doubleIsNumber });
  }
  return filters;
}

function isHashedAlone({ schema }: Table, index: number): boolean {
  const dimensions = [schema, ...schema.customRanges].flatMap(({ hash }) => hash);
  return dimensions.some(({ columns }) => columns.length === 1 && columns[0] === index);
}

function spanOf(columns: readonly KuduColumn[], index: number, cells: readonly Cell[]): Predicate {
  const column = columns[index] as KuduColumn;
  const keyed = cells.map((cell) => ({ cell, key: keyText([column], [0], [cell]) }));
  const least = keyed.reduce((one, other) => (other.key < one.key ? other : one));
  const greatest = keyed.reduce((one, other) => (other.key > one.key ? other : one));
  return { index, test: 'range', lower: least.cell, upper: nextCell(column, greatest.cell) };
}

/**
 * A server with KUDU-3564 drops values from a list by the hash of the wrong range. It is asked for the span of each list
 * that it could harm, and the filters that this adds to `filters` pick the listed values.
 */
export function withoutHashedLists(table: Table, predicates: readonly Predicate[], filters: Filter[]): Predicate[] {
  const { columns } = table.layout;
  return predicates.map((predicate) => {
    const { index } = predicate;
    if (predicate.test !== 'in' || predicate.cells.length === 1 || !isHashedAlone(table, index)) return predicate;
    const column = columns[index] as KuduColumn;
    const listed = new Set(predicate.cells.map((cell) => cellBytes(column, cell).toString('latin1')));
    filters.push({ index, passes: (block, cell) => listed.has(block.peek(cell, column.width).toString('latin1')) });
    return spanOf(columns, index, predicate.cells);
  });
}
