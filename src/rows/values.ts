import { types } from 'node:util';
import { MillpondError } from '../base/errors.js';
import { kindOf, quote } from '../base/text.js';
import type { Column, ScalarType } from './columns.js';
import { unscaled } from './decimals.js';
import { narrow } from './int64.js';
import { daysOf, ticksOf } from './timestamps.js';

/**
 * A value that has been checked against its column. `int64` is an `Int64`, `timestamp` an `Int64` of the column's ticks,
 * `date` days since 1970, `decimal` its unscaled bigint, `float` already rounded. Bytes are still the caller's own.
 */
export type Cell = boolean | number | bigint | string | Uint8Array | Cell[];

/** Gives the cell for a value that is neither null nor undefined, or throws `INVALID_VALUE`. */
export type Converter = (value: unknown) => Cell;

type Refuse = (why: string) => never;

const FIRST_DAY = daysOf('0001-01-01');
const LAST_DAY = daysOf('9999-12-31');

/** Messages never show the value itself: it may be a secret. */
export function invalidValue(subject: string, column: Column, why: string): MillpondError {
  return new MillpondError('INVALID_VALUE', `${subject}: column ${quote(column.name)} (${column.type}) ${why}`);
}

function smallInteger(bits: number): (refuse: Refuse) => Converter {
  const limit = 2 ** (bits - 1);
  return (refuse) => (given) => {
    const value = typeof given === 'bigint' ? Number(given) : given;
    if (typeof value !== 'number') return refuse(`takes a whole number, not ${kindOf(value)}`);
    if ((value | 0) === value && value >= -limit && value < limit) return value | 0;
    return refuse(`takes a whole number from ${-limit} to ${limit - 1}`);
  };
}

function int64(refuse: Refuse): Converter {
  return (given) => {
    if (typeof given === 'number') {
      if (Number.isSafeInteger(given)) return given + 0;
      return refuse('takes a number only if it is a safe integer; give a bigint or text for larger ones');
    }
    const value = typeof given === 'string' && /^[+-]?\d{1,40}$/.test(given) ? BigInt(given) : given;
    if (typeof value !== 'bigint') return refuse(`takes a bigint, a safe integer or digits, not ${kindOf(given)}`);
    return BigInt.asIntN(64, value) === value ? narrow(value) : refuse('takes an integer from -2^63 to 2^63 - 1');
  };
}

function text(refuse: Refuse, { length = Infinity }: Column): Converter {
  return (value) => {
    if (typeof value !== 'string') return refuse(`takes text, not ${kindOf(value)}`);
    if (!(value as string & { isWellFormed(): boolean }).isWellFormed()) {
      return refuse('was given text with a lone surrogate, which UTF-8 cannot hold');
    }
    const tooLong = value.length > length && (value.length > 2 * length || Array.from(value).length > length);
    return tooLong ? refuse(`takes at most ${length} characters`) : value;
  };
}

const CONVERTERS: Record<ScalarType, (refuse: Refuse, column: Column) => Converter> = {
  bool: (refuse) => (value) => (typeof value === 'boolean' ? value : refuse(`takes a boolean, not ${kindOf(value)}`)),
  int8: smallInteger(8),
  int16: smallInteger(16),
  int32: smallInteger(32),
  int64,
  float: (refuse) => (value) => {
    if (typeof value !== 'number') return refuse(`takes a number, not ${kindOf(value)}`);
    const nearest = Math.fround(value);
    return Number.isFinite(nearest) || !Number.isFinite(value) ? nearest : refuse('was given too large a number');
  },
  double: (refuse) => (value) => (typeof value === 'number' ? value : refuse(`takes a number, not ${kindOf(value)}`)),
  decimal:
    (refuse, { precision = 0, scale = 0 }) =>
    (value) => {
      const isExact =
        typeof value === 'number' ? Math.abs(value) <= Number.MAX_SAFE_INTEGER : typeof value === 'bigint';
      if (typeof value !== 'string' && !isExact) return refuse(`takes text such as "1.50", not ${kindOf(value)}`);
      const digits = unscaled(String(value), precision, scale);
      return typeof digits === 'bigint' ? digits : refuse(`was given a value that ${digits}`);
    },
  string: text,
  varchar: text,
  binary: (refuse) => (value) =>
    types.isUint8Array(value) ? value : refuse(`takes a Uint8Array, not ${kindOf(value)}`),
  date: (refuse) => (value) => {
    const days = daysOf(value);
    if (days >= FIRST_DAY && days <= LAST_DAY) return days + 0;
    return refuse('takes a day of the years 1 to 9999, as YYYY-MM-DD or a Date at midnight UTC');
  },
  timestamp:
    (refuse, { precision = 3 }) =>
    (value) => {
      const ticks = ticksOf(value, precision);
      if (ticks === undefined) return refuse(`keeps ${precision} digits after the second, and was given a finer time`);
      return Number.isNaN(ticks) ? refuse('takes a valid Date, or ISO text with a zone') : ticks;
    },
};

export function converterFor(subject: string, column: Column): Converter {
  const refuse: Refuse = (why) => {
    throw invalidValue(subject, column, why);
  };
  const scalar = column.type.replace('[]', '') as ScalarType;
  const convert = CONVERTERS[scalar](refuse, column);
  if (scalar === column.type) return convert;
  return (value) => {
    const isList = Array.isArray(value) || types.isTypedArray(value);
    return isList ? Array.from(value as unknown[], convert) : refuse(`takes a list, not ${kindOf(value)}`);
  };
}
