import { MillpondError } from '../../base/errors.js';
import { kindOf } from '../../base/text.js';
import type { Table } from '../routing/table.js';
import { OPERATIONS, type RowOperation } from '../wire/row-operations.js';

/** Kudu's `*_IGNORE` operations. */
const IGNORING = { insert: 10, update: 11, delete: 12, upsert: 13 } as const;
const PLAIN = { 10: OPERATIONS.insert, 11: OPERATIONS.update, 12: OPERATIONS.delete, 13: OPERATIONS.upsert };

export type WriteMethod = keyof typeof IGNORING;

/** What a write does with each of its rows. */
export type WriteOp = RowOperation | keyof typeof PLAIN;

/** Throws `INVALID_OPTION` if `ignore` is no boolean. */
export function writeOp(method: WriteMethod, options: { ignore?: unknown } | undefined): WriteOp {
  const ignore = options?.ignore;
  if (ignore === undefined || typeof ignore === 'boolean') return (ignore ? IGNORING : OPERATIONS)[method];
  throw new MillpondError('INVALID_OPTION', `ignore: must be true or false, not ${kindOf(ignore)}`);
}

/** The same operation without `ignore`. */
export function plain(op: WriteOp): RowOperation {
  return op < IGNORING.insert ? (op as RowOperation) : PLAIN[op as keyof typeof PLAIN];
}

/** An upsert has nothing to ignore but immutable columns, and servers from before those lack the operation. */
export function forTable(op: WriteOp, { layout }: Table): WriteOp {
  return op === IGNORING.upsert && !layout.columns.some(({ immutable }) => immutable) ? OPERATIONS.upsert : op;
}

/** Whether the row's caller asked not to hear of this error. */
export function isIgnored(op: WriteOp, { code }: MillpondError): boolean {
  return op !== plain(op) && (code === 'ALREADY_EXISTS' || code === 'NOT_FOUND');
}
