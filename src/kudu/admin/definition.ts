import type { Spec, Table as OptionTable } from '../../base/spec.js';
import { quote } from '../../base/text.js';
import { arrangeColumns, checkDefinition, IF_NOT_EXISTS, namesSpec } from '../../rows/columns.js';
import { Layout } from '../../rows/layout.js';
import type { NewTable } from '../messages/create-table.js';
import type { KuduColumnDefinition, TableDefinition } from '../types.js';
import { COLUMNS, invalidDefinition, newColumn } from './columns.js';
import { HASH, hashOf, keyIndexes, POINT, pointOf, rangeOf, rangesSpec } from './ranges.js';

const IGNORED: Spec = { kind: 'any', help: 'Ignored, so that a description can be given' };

const DEFINITION: OptionTable = {
  columns: COLUMNS,
  primaryKey: { ...namesSpec('The columns of the key'), nonEmpty: true } as Spec,
  hash: HASH,
  range: {
    kind: 'object',
    help: 'How rows are spread by range',
    fields: {
      columns: { ...namesSpec('Columns of the key'), required: true },
      splits: { kind: 'list', items: POINT, help: 'Points at which one range ends and the next begins' },
      bounds: rangesSpec('The only ranges that exist'),
    },
  },
  replicas: { kind: 'integer', min: 1, help: 'Copies of each tablet' },
  comment: { kind: 'string', help: 'What the table holds' },
  config: {
    kind: 'map',
    help: "The table's own values for some of the servers' settings",
    keys: { kind: 'string', help: 'A name such as kudu.table.history_max_age_sec' },
    values: { kind: 'string', help: 'Its value' },
  },
  ifNotExists: IF_NOT_EXISTS,
  name: IGNORED,
  tablets: IGNORED,
};

type Checked = TableDefinition & { columns: Record<string, KuduColumnDefinition> };

/** Checks and copies what `createTable` was given. */
export function checkTable(name: string, definition: unknown): NewTable & { ifNotExists: boolean } {
  const subject = `table ${quote(name)}`;
  const checked = checkDefinition<Checked>(subject, DEFINITION, definition);
  const { primaryKey = Object.keys(checked.columns).slice(0, 1), hash = [], range, config = {} } = checked;
  const arranged = arrangeColumns<KuduColumnDefinition>(subject, checked.columns, primaryKey);
  const columns = arranged.map((column) => newColumn(subject, column));
  const layout = new Layout(subject, columns, primaryKey.length);
  const rangeColumns = keyIndexes(layout, 'range', range?.columns ?? (hash.length === 0 ? primaryKey : []));
  const splits = range?.splits?.map((split) => pointOf(layout, rangeColumns, split)) ?? [];
  const bounds = range?.bounds?.map((one) => rangeOf(layout, rangeColumns, one));
  if (splits.length > 0 && bounds?.some((one) => one.hash))
    throw invalidDefinition(subject, 'range: splits cannot go with bounds that have a hash');
  if (splits.length > 0 && bounds?.length === 0)
    throw invalidDefinition(subject, 'range: bounds is empty, so there is no range to split');
  if (rangeColumns.length === 0 && bounds?.length === 0)
    throw invalidDefinition(subject, 'range: with no columns, no range could ever be added');
  return {
    name,
    columns,
    keyCount: primaryKey.length,
    hash: hashOf(layout, hash),
    rangeColumns,
    splits,
    bounds,
    replicas: checked.replicas,
    comment: checked.comment,
    config,
    ifNotExists: checked.ifNotExists === true,
  };
}
