import { isDeepStrictEqual } from 'node:util';
import type { Table as OptionTable } from '../../base/spec.js';
import { quote } from '../../base/text.js';
import { checkDefinition, namesSpec } from '../../rows/columns.js';
import { snapshot } from '../../rows/snapshot.js';
import type { Alteration } from '../messages/alter-table.js';
import type { RangeBounds } from '../messages/partitioning.js';
import type { Table } from '../routing/table.js';
import type { KuduColumnDefinition, RangeBoundsDefinition, TableChanges } from '../types.js';
import type { KuduColumn } from '../wire/cells.js';
import { bitmapSizes } from '../wire/row-operations.js';
import { COLUMNS, invalidDefinition, newColumn } from './columns.js';
import { rangeOf, rangesSpec } from './ranges.js';

const CHANGES: OptionTable = {
  addColumns: { ...COLUMNS, required: false },
  dropColumns: namesSpec('The columns to drop'),
  renameColumns: {
    kind: 'map',
    help: 'New names of columns, by their old ones',
    keys: { kind: 'string', help: 'The old name' },
    values: { kind: 'string', help: 'The new name' },
  },
  addRanges: rangesSpec('The ranges to add'),
  dropRanges: rangesSpec('The ranges to drop, with their rows'),
  renameTo: { kind: 'string', help: "The table's new name" },
};

/** What `alterTable` was given, checked as far as it can be without the table. */
export interface Changes extends Omit<Alteration, 'addRanges' | 'dropRanges'> {
  addRanges: RangeBoundsDefinition[];
  dropRanges: RangeBoundsDefinition[];
}

type Checked = TableChanges & { addColumns?: Record<string, KuduColumnDefinition> };

function addedColumn(subject: string, name: string, definition: KuduColumnDefinition): KuduColumn {
  const column = newColumn(subject, { ...definition, name, nullable: definition.nullable ?? true });
  if (column.nullable || column.defaultBytes !== undefined) return column;
  throw invalidDefinition(subject, `addColumns: ${quote(name)} is not nullable, so existing rows need a default`);
}

/** Checks and copies what `alterTable` was given. */
export function checkChanges(name: string, changes: unknown): Changes {
  const subject = `table ${quote(name)}`;
  const checked = checkDefinition<Checked>(subject, CHANGES, changes);
  const { addColumns = {}, dropColumns = [], renameColumns = {}, addRanges = [], dropRanges = [] } = checked;
  const copy = (range: RangeBoundsDefinition): RangeBoundsDefinition => {
    return { ...range, lower: snapshot(range.lower), upper: snapshot(range.upper) };
  };
  return {
    addColumns: Object.entries<KuduColumnDefinition>(addColumns).map((entry) => addedColumn(subject, ...entry)),
    dropColumns,
    renameColumns: Object.entries(renameColumns),
    addRanges: addRanges.map(copy),
    dropRanges: dropRanges.map(copy),
    renameTo: checked.renameTo,
  };
}

/** Checks the changes against the table that they are for. */
export function alterationOf({ layout, schema }: Table, changes: Changes): Alteration {
  for (const name of [...changes.dropColumns, ...changes.renameColumns.map(([from]) => from)]) layout.indexOf(name);
  if (schema.rangeColumns.length === 0 && changes.addRanges.length + changes.dropRanges.length > 0)
    throw invalidDefinition(layout.subject, 'it is not partitioned by range, so no range can be added or dropped');
  const ranges = (given: RangeBoundsDefinition[]): RangeBounds[] =>
    given.map((range) => rangeOf(layout, schema.rangeColumns, range));
  return { ...changes, addRanges: ranges(changes.addRanges), dropRanges: ranges(changes.dropRanges) };
}

/** The master keeps the bounds of ranges with a hash of their own as packed rows. Says whether their packing would change. */
export function repacksBounds({ schema: { columns } }: Table, { addColumns, dropColumns }: Alteration): boolean {
  const after = [...columns.filter(({ name }) => !dropColumns.includes(name)), ...addColumns];
  return !isDeepStrictEqual(bitmapSizes(columns), bitmapSizes(after));
}
