import { types } from 'node:util';
import { isFields, readFields, Unreadable } from './fields.js';
import { PreciseDate } from './timestamps.js';

/** No row, key or `where` goes deeper, so what does is left for its check to refuse. */
const DEEPEST = 4;
/** Roughly what a row and each of its values cost to keep, beside their text and bytes. */
const ROW_BYTES = 64;
const VALUE_BYTES = 16;

/** A running sum of the sizes of what was copied. */
export interface Tally {
  bytes: number;
}

function copyDate(date: Date): Date {
  const [ms, nanos] = [date.getTime(), (date as PreciseDate).extraNanoseconds];
  return nanos === undefined || Number.isNaN(ms) ? new Date(ms) : new PreciseDate(ms, nanos);
}

/** Anything but a plain object of this realm. */
function copyOther(value: object, tally: Tally, depth: number): unknown {
  if (types.isDate(value)) return copyDate(value);
  if (types.isTypedArray(value)) {
    tally.bytes += value.byteLength;
    // A Buffer's own `slice` would not copy.
    return types.isUint8Array(value) ? Buffer.from(value) : value.slice();
  }
  if (depth === DEEPEST) return value;
  if (Array.isArray(value)) return Array.from(value, (item) => copy(item, tally, depth + 1));
  // A Map or the like must still look wrong to its check.
  if (value instanceof Unreadable || !(isFields(value) || Object.keys(value).length > 0)) return value;
  const fields = readFields(value);
  copyValues(fields, tally, depth);
  return fields;
}

/** Replaces each of the object's values with a copy, and counts them. */
function copyValues(fields: Record<string, unknown>, tally: Tally, depth: number): number {
  let count = 0;
  for (const key in fields) {
    const field = fields[key];
    if (typeof field === 'object' && field !== null) fields[key] = copy(field, tally, depth + 1);
    else tally.bytes += typeof field === 'string' ? VALUE_BYTES + field.length : VALUE_BYTES;
    count++;
  }
  return count;
}

function copyObject(value: object, tally: Tally, depth: number): unknown {
  if (value instanceof Date) return copyDate(value);
  if (Object.getPrototypeOf(value) !== Object.prototype || depth === DEEPEST) return copyOther(value, tally, depth);
  const { bytes } = tally;
  const fields = { ...value };
  if (copyValues(fields, tally, depth) === Object.getOwnPropertyNames(value).length) return fields;
  // It has properties that a spread does not see.
  tally.bytes = bytes;
  return copyOther(value, tally, depth);
}

function copy(value: unknown, tally: Tally, depth: number): unknown {
  tally.bytes += typeof value === 'string' ? VALUE_BYTES + value.length : VALUE_BYTES;
  return typeof value === 'object' && value !== null ? copyObject(value, tally, depth) : value;
}

/** Copies a key, a list of keys or a `where`, so that the caller may change it afterwards. It checks nothing. */
export function snapshot<T>(value: T, tally: Tally = { bytes: 0 }): T {
  tally.bytes += ROW_BYTES;
  return copy(value, tally, 0) as T;
}

/** `snapshot` for a row, whose values go no deeper than a list. */
export function snapshotRow(row: unknown, tally: Tally = { bytes: 0 }): unknown {
  tally.bytes += ROW_BYTES;
  return copy(row, tally, DEEPEST - 2);
}
