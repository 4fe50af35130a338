// Hash dimensions and ranges as users define them, for createTable and alterTable alike.
import type { Spec, Table as OptionTable } from '../../base/spec.js';
import { quote, suggest } from '../../base/text.js';
import { namesSpec } from '../../rows/columns.js';
import { isFields } from '../../rows/fields.js';
import type { Cells, Layout } from '../../rows/layout.js';
import { snapshot } from '../../rows/snapshot.js';
import type { RangeBounds } from '../messages/partitioning.js';
import type { HashDefinition, RangeBoundsDefinition } from '../types.js';
import type { HashDimension } from '../wire/keys.js';
import { invalidDefinition } from './columns.js';

function listOf(fields: OptionTable, help: string): Spec {
  return { kind: 'list', help, items: { kind: 'object', fields, help } };
}

export const POINT: Spec = { kind: 'any', help: 'Values of the range columns' };

export const HASH: Spec = listOf(
  {
    columns: { ...namesSpec('Columns of the key'), required: true, nonEmpty: true } as Spec,
    buckets: { kind: 'integer', min: 2, required: true, help: 'How many buckets' },
    seed: { kind: 'integer', min: 0, max: 2 ** 32 - 1, help: 'Varies the hash' },
  },
  'How rows are spread by hash',
);

export function rangesSpec(help: string): Spec {
  return listOf({ lower: POINT, upper: POINT, hash: HASH }, help);
}

/** The positions of columns that `option` names, which must be in the key. */
export function keyIndexes({ subject, columns, keyCount }: Layout, option: string, names: readonly string[]): number[] {
  const key = columns.slice(0, keyCount).map(({ name }) => name);
  return names.map((name) => {
    if (key.includes(name)) return key.indexOf(name);
    throw invalidDefinition(subject, `${option}: ${quote(name)} is not in the key${suggest(name, key)}`);
  });
}

export function hashOf(layout: Layout, hash: readonly HashDefinition[]): HashDimension[] {
  return hash.map(({ columns, buckets, seed = 0 }) => ({
    columns: keyIndexes(layout, 'hash', columns),
    buckets,
    seed,
  }));
}

/** The cells of a split or a bound. */
export function pointOf(layout: Layout, rangeColumns: readonly number[], point: unknown): Cells {
  const given = snapshot(point);
  const values: [index: number | undefined, value: unknown][] = isFields(given)
    ? Object.entries(given).map(([name, value]) => [layout.indexOf(name), value])
    : (given === undefined ? [] : [given].flat()).map((value, at) => [rangeColumns[at], value]);
  const cells: Cells = [];
  for (const [index, value] of values) {
    if (index === undefined || !rangeColumns.includes(index))
      throw invalidDefinition(layout.subject, 'range: a split or bound may give only the range columns');
    cells[index] = layout.cell(index, value);
  }
  return cells;
}

export function rangeOf(layout: Layout, rangeColumns: readonly number[], range: RangeBoundsDefinition): RangeBounds {
  return {
    lower: pointOf(layout, rangeColumns, range.lower),
    upper: pointOf(layout, rangeColumns, range.upper),
    hash: range.hash && hashOf(layout, range.hash),
  };
}
