// Columns as users define them, for createTable and alterTable alike.
import { MillpondError } from '../../base/errors.js';
import type { Spec, Table as OptionTable } from '../../base/spec.js';
import { quote } from '../../base/text.js';
import { type Column, columnsSpec } from '../../rows/columns.js';
import { converterFor } from '../../rows/values.js';
import type { KuduColumnDefinition } from '../types.js';
import { COMPRESSIONS, cellBytes, ENCODINGS, type KuduColumn, TYPES } from '../wire/cells.js';

const MICROSECONDS = 6;

const COLUMN_FIELDS: OptionTable = {
  precision: { kind: 'integer', min: 1, max: 38, help: "A decimal's digits" },
  scale: { kind: 'integer', min: 0, max: 38, atMost: 'precision', help: "A decimal's digits after the point" },
  length: { kind: 'integer', min: 1, max: 65_535, help: "A varchar's most characters" },
  default: { kind: 'any', help: 'What an insert that leaves it out stores' },
  immutable: { kind: 'boolean', help: 'It cannot be changed once the row exists' },
  autoIncrementing: { kind: 'boolean', help: 'The server numbers the rows in it' },
  encoding: { kind: 'choice', choices: Object.keys(ENCODINGS), help: 'How its values are stored' },
  compression: { kind: 'choice', choices: Object.keys(COMPRESSIONS), help: 'How its blocks are compressed' },
  blockSizeBytes: { kind: 'integer', min: 1, help: 'The size of its blocks on disk' },
  comment: { kind: 'string', help: 'What it holds' },
};

export const COLUMNS: Spec = columnsSpec([...new Set([...TYPES.values()].map(({ type }) => type))], COLUMN_FIELDS);

export function invalidDefinition(subject: string, why: string): MillpondError {
  return new MillpondError('INVALID_OPTION', `${subject}: ${why}`);
}

/** What is wrong with a column's length, precision or scale, if anything. */
function sizeProblem({ type, length, precision, scale }: KuduColumnDefinition): string | undefined {
  if (type === 'varchar' && length === undefined) return 'needs a length';
  if (type !== 'varchar' && length !== undefined) return 'takes no length';
  if (type === 'decimal') return precision === undefined ? 'needs a precision' : undefined;
  if (scale !== undefined) return 'takes no scale';
  const fits = precision === undefined || (type === 'timestamp' && precision === MICROSECONDS);
  return fits ? undefined : 'cannot have that precision';
}

/** Completes a column that has passed `COLUMNS`. */
export function newColumn(subject: string, given: KuduColumnDefinition & Column): KuduColumn {
  const {
    name,
    type,
    nullable,
    default: fallback,
    precision = type === 'timestamp' ? MICROSECONDS : undefined,
  } = given;
  const problem = sizeProblem(given);
  if (problem !== undefined) throw invalidDefinition(subject, `column ${quote(name)} (${type}) ${problem}`);
  const fits = ({ digits = Infinity }): boolean => digits >= (precision ?? 0);
  const stored = [...TYPES].find(([, one]) => one.type === type && fits(one));
  const [code, { width }] = stored as NonNullable<typeof stored>;
  const column: KuduColumn = {
    name,
    type,
    nullable,
    precision,
    scale: type === 'decimal' ? (given.scale ?? 0) : undefined,
    length: given.length,
    code,
    width,
    immutable: given.immutable === true,
    autoIncrementing: given.autoIncrementing === true,
    defaultBytes: undefined,
    encoding: given.encoding,
    compression: given.compression,
    blockSizeBytes: given.blockSizeBytes,
    comment: given.comment,
  };
  if (fallback !== undefined && !(fallback === null && nullable))
    column.defaultBytes = Buffer.from(cellBytes(column, converterFor(subject, column)(fallback)));
  return column;
}
