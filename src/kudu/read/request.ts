import { types } from 'node:util';
import { MillpondError } from '../../base/errors.js';
import { checkReadOptions, READ_KEYS, wantsKeyOrder } from '../../rows/read-options.js';
import { snapshot, type Tally } from '../../rows/snapshot.js';
import { PreciseDate } from '../../rows/timestamps.js';
import { hybridTime } from '../messages/scan.js';
import type { SearchOptions } from '../types.js';

export const SEARCH_KEYS: readonly string[] = [...READ_KEYS, 'snapshot'];
export const SCAN_KEYS: readonly string[] = [...SEARCH_KEYS, 'where'];

/** What a hybrid time can hold. */
const MOST_MICROS = 2n ** 52n;

/** What a user asked to read, copied but not yet checked against a table. */
export interface ReadRequest {
  where: unknown;
  columns?: readonly string[] | undefined;
  limit: number;
  after?: unknown;
  /** Across tablets too. */
  inKeyOrder: boolean;
  /** `true` for one instant of the present, or a hybrid time. By default each tablet is read at its own. */
  snapshot?: true | Buffer | undefined;
}

function instantOf(given: unknown): ReadRequest['snapshot'] {
  if (given === undefined || typeof given === 'boolean') return given || undefined;
  const isTime = types.isDate(given) && given.getTime() >= 0;
  const micros = isTime ? new PreciseDate(given).epochNanoseconds / 1000n : MOST_MICROS;
  if (micros < MOST_MICROS) return hybridTime(micros);
  throw new MillpondError('INVALID_OPTION', 'snapshot: must be true, false or a Date between 1970 and now');
}

/** Checks and copies the arguments of a read that takes the options `keys`. */
export function readRequest(
  where: unknown,
  options: SearchOptions | undefined,
  keys: readonly string[],
  tally?: Tally,
): ReadRequest {
  const checked = options === undefined ? {} : checkReadOptions(options, keys);
  return {
    where: snapshot(where, tally),
    columns: checked.columns,
    limit: checked.limit ?? Infinity,
    after: checked.after,
    inKeyOrder: wantsKeyOrder(checked),
    snapshot: instantOf(checked.snapshot),
  };
}
