import { MillpondError } from '../base/errors.js';
import type { CallOptions } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { quote } from '../base/text.js';
import {
  arrangeColumns,
  type ColumnDefinition,
  checkDefinition,
  columnsSpec,
  IF_NOT_EXISTS,
  namesSpec,
} from '../rows/columns.js';
import { COLUMN_TYPES, type Schema } from './wire/columns.js';
import type { ContainerType } from './messages/containers.js';

const KEY_TYPES = ['string', 'int32', 'int64', 'timestamp'];

const DEFINITION: Table = {
  type: { kind: 'choice', choices: ['collection', 'timeSeries'], default: 'collection', help: 'The kind of container' },
  columns: columnsSpec(COLUMN_TYPES, {
    precision: { kind: 'integer', min: 3, max: 9, help: "A timestamp's digits after the second: 3, 6 or 9" },
  }),
  primaryKey: namesSpec("The key's columns; the first column by default"),
  ifNotExists: IF_NOT_EXISTS,
};

interface Checked extends CallOptions {
  type: ContainerType;
  columns: Record<string, ColumnDefinition>;
  primaryKey?: string[];
  ifNotExists: boolean;
}

export interface Definition extends CallOptions {
  readonly type: ContainerType;
  readonly schema: Schema;
  readonly ifNotExists: boolean;
}

/** Checks what `createContainer` was given. */
export function checkContainer(name: string, given: unknown): Definition {
  const subject = `container ${quote(name)}`;
  const invalid = (why: string): MillpondError => new MillpondError('INVALID_OPTION', `${subject}: ${why}`);
  const { columns: definitions, primaryKey: chosen, ...rest } = checkDefinition<Checked>(subject, DEFINITION, given);
  const names = Object.keys(definitions);
  // JavaScript lists such keys first, wherever they were written.
  if (chosen === undefined && names.length > 1 && /^\d+$/.test(names[0] as string)) {
    throw invalid('primaryKey: is required when a column is named by a number');
  }
  const primaryKey = chosen ?? names.slice(0, 1);
  const columns = arrangeColumns(subject, definitions, primaryKey);
  const folded = new Set<string>();
  for (const [index, { name, type, precision }] of columns.entries()) {
    const column = `column ${quote(name)}`;
    if (!/^[\w./=-]{1,256}$/.test(name))
      throw invalid(`${column}: a name has up to 256 ASCII letters, digits and _ - . / =`);
    if (folded.size === folded.add(name.toLowerCase()).size)
      throw invalid(`${column} differs from another only in letter case`);
    if (
      precision !== undefined &&
      !(type === 'timestamp' ? precision % 3 === 0 : type === 'timestamp[]' && precision === 3)
    ) {
      throw invalid(`${column}: precision is 3, 6 or 9, and only for a timestamp that is not in an array`);
    }
    if (index < primaryKey.length && !KEY_TYPES.includes(type)) {
      throw invalid(
        `${column} cannot be in the key, whose types are ${KEY_TYPES.join(', ')}; primaryKey: [] makes a collection without one`,
      );
    }
  }
  const [first] = columns;
  if (
    rest.type === 'timeSeries' &&
    (primaryKey.length !== 1 || first?.type !== 'timestamp' || (first.precision ?? 3) !== 3)
  ) {
    throw invalid('the key of a time series is one timestamp column, in milliseconds');
  }
  return { ...rest, schema: { columns, keyCount: primaryKey.length } };
}
