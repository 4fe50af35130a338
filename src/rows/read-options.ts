import { MillpondError } from '../base/errors.js';
import { type CallOptions, checkCallOptions, type Priority } from '../base/options.js';
import { kindOf } from '../base/text.js';
import { snapshot, type Tally } from './snapshot.js';

/** What every read takes. */
export interface LookUpOptions extends CallOptions {
  /** Its place among the calls that wait for a connection. Default `normal`. */
  priority?: Priority | undefined;
}

/** What a read of many rows takes. With `limit` or `after`, rows come in key order. */
export interface ReadOptions<Name extends string = string, After = unknown> extends LookUpOptions {
  /** The columns to read; all by default. */
  columns?: readonly Name[] | undefined;
  /** The most rows to read. */
  limit?: number | undefined;
  /** A key or a row: only rows with a greater key are read. `undefined` starts at the first. */
  after?: After | undefined;
}

/** The keys of `LookUpOptions` and of `ReadOptions`, beside `signal` and `timeoutMs`. */
export const LOOK_UP_KEYS: readonly string[] = ['priority'];
export const READ_KEYS: readonly string[] = ['columns', 'limit', 'after', ...LOOK_UP_KEYS];

function invalid(message: string): MillpondError {
  return new MillpondError('INVALID_OPTION', message);
}

/** Checks and copies a read's options. `after` is left for `Layout.key` to check. */
export function checkReadOptions<Options extends ReadOptions>(options: Options, keys = READ_KEYS): Options {
  checkCallOptions(options, keys);
  const { columns, limit, after } = options;
  if (limit !== undefined && limit !== Infinity && !(Number.isSafeInteger(limit) && limit >= 0)) {
    throw invalid('limit: must be a whole number of at least 0');
  }
  if (columns !== undefined && !(Array.isArray(columns) && columns.every((name) => typeof name === 'string'))) {
    throw invalid('columns: must be a list of column names');
  }
  const copy = { ...options, columns: columns?.slice() };
  if (after !== undefined) copy.after = snapshot(after);
  return copy;
}

/** Whether rows must come in key order. `after: undefined` counts: it is the first run of a job that resumes with `after`. */
export function wantsKeyOrder(options: ReadOptions): boolean {
  return options.limit !== undefined || 'after' in options;
}

/** Copies the keys given to `getMany`, and adds their size to `tally`. Each is left for `Layout.key` to check. */
export function copyKeys(keys: unknown, tally: Tally = { bytes: 0 }): unknown[] {
  // Bytes can be iterated too, but they are one key.
  if (typeof keys !== 'object' || keys === null || !(Symbol.iterator in keys) || ArrayBuffer.isView(keys)) {
    throw new MillpondError('INVALID_VALUE', `the keys must be a list, not ${kindOf(keys)}`);
  }
  return Array.from(keys as Iterable<unknown>, (key) => snapshot(key, tally));
}

/** Checks the name of a table or container. */
export function checkName(name: unknown): void {
  if (typeof name !== 'string' || name === '') {
    throw new MillpondError('INVALID_VALUE', `the name must be text, not ${kindOf(name)}`);
  }
}
