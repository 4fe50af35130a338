import { MillpondError } from '../base/errors.js';
import { type CallOptions, isRecord } from '../base/options.js';
import { kindOf, quote, suggest } from '../base/text.js';

export interface ReadOptions<Name extends string = string> extends CallOptions {
  /** The columns to read; all by default. */
  columns?: readonly Name[] | undefined;
  /** The most rows to read. */
  limit?: number | undefined;
}

export const READ_KEYS: readonly string[] = ['columns', 'limit', 'signal', 'timeoutMs'];

function invalid(message: string): MillpondError {
  return new MillpondError('INVALID_OPTION', message);
}

/** Checks and copies a read's options. It runs on every call, so it reads no table. */
export function checkReadOptions<Options extends ReadOptions>(options: Options, keys = READ_KEYS): Options {
  if (!isRecord(options)) throw invalid(`the options must be an object, not ${kindOf(options)}`);
  for (const key in options)
    if (!keys.includes(key)) throw invalid(`${quote(key)} is not an option${suggest(key, keys)}`);
  const { columns, limit } = options as ReadOptions;
  if (limit !== undefined && limit !== Infinity && !(Number.isSafeInteger(limit) && limit >= 0)) {
    throw invalid('limit: must be a whole number of at least 0');
  }
  if (columns !== undefined && !(Array.isArray(columns) && columns.every((name) => typeof name === 'string'))) {
    throw invalid('columns: must be a list of column names');
  }
  return { ...options, columns: columns?.slice() };
}

/** Checks the name of a table or container. */
export function checkName(name: unknown): void {
  if (typeof name !== 'string' || name === '') {
    throw new MillpondError('INVALID_VALUE', `the name must be text, not ${kindOf(name)}`);
  }
}
