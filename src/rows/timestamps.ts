import { types } from 'node:util';
import { MillpondError } from '../base/errors.js';
import { type Int64, narrow } from './int64.js';

const NANOS_PER_MS = 1_000_000;
const DAY_MS = 86_400_000;
const DAY = /^(?:\d{4}|[+-]\d{6})-\d\d-\d\d$/;
const INSTANT =
  /^([+-]?\d+-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:(?<=:\d\d:\d\d)[.,](\d{1,9})0*)?(Z|[+-]\d\d(?::?\d\d)?)$/i;

/** A `Date` that is finer than a millisecond. Its setters move the milliseconds and keep the finer digits. */
export class PreciseDate extends Date {
  /** From 0 to 999,999. An own property, so that tests of equality see it. */
  readonly extraNanoseconds: number;

  /** Takes nanoseconds since 1970 as a bigint, ISO text with a zone, a `Date`, or milliseconds and further nanoseconds. */
  constructor(time: bigint | string | Date | number, extraNanoseconds = 0) {
    const [ms, nanos] = typeof time === 'number' ? [time, extraNanoseconds] : split(time);
    super(ms);
    if (!Number.isInteger(ms) || Number.isNaN(this.getTime()) || !(nanos >>> 0 === nanos && nanos < NANOS_PER_MS)) {
      const forms = 'nanoseconds as a bigint, ISO text with a zone, a Date, or whole milliseconds';
      throw new MillpondError('INVALID_VALUE', `a PreciseDate takes ${forms}, within the range of a Date`);
    }
    this.extraNanoseconds = nanos;
  }

  /** Nanoseconds since 1970 UTC. */
  get epochNanoseconds(): bigint {
    return BigInt(this.getTime()) * BigInt(NANOS_PER_MS) + BigInt(this.extraNanoseconds);
  }

  /** With every digit. `toJSON` gives the same. */
  override toISOString(): string {
    const digits = String(this.extraNanoseconds).padStart(6, '0');
    return super.toISOString().replace('Z', `${digits.replace(/(000)+$/, '')}Z`);
  }
}

/** Milliseconds since 1970, or NaN, and the nanoseconds past them. */
function split(time: unknown): [ms: number, nanos: number] {
  if (typeof time === 'bigint') {
    const nanos = ((time % 1_000_000n) + 1_000_000n) % 1_000_000n;
    return [Number((time - nanos) / 1_000_000n), Number(nanos)];
  }
  if (types.isDate(time)) return [time.getTime(), (time as PreciseDate).extraNanoseconds ?? 0];
  const match = typeof time === 'string' ? INSTANT.exec(time) : null;
  if (match === null) return [NaN, 0];
  const [, day = '', minute, second = ':00', fraction = '', zone = ''] = match;
  const offset = zone.length === 1 ? 'Z' : `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}`;
  const digits = fraction.padEnd(9, '0');
  const clockMs = Date.parse(`1970-01-01T${minute}${second}.${digits.slice(0, 3)}${offset}`);
  return [daysOf(day) * DAY_MS + clockMs, Number(digits.slice(3))];
}

/** Days since 1970 of `YYYY-MM-DD` or of a `Date` at midnight UTC; NaN for anything else. */
export function daysOf(day: unknown): number {
  if (types.isDate(day)) return day.getTime() % DAY_MS === 0 && !split(day)[1] ? day.getTime() / DAY_MS : NaN;
  if (typeof day !== 'string' || !DAY.test(day)) return NaN;
  const date = new Date(day);
  // Node reads 30 February as a day in March.
  return date.getUTCDate() === Number(day.slice(-2)) ? date.getTime() / DAY_MS : NaN;
}

export function dayText(days: number): string {
  return exactDate(days * DAY_MS)
    .toISOString()
    .slice(0, -14);
}

/** A `Date` or ISO text in units of 10^-precision seconds since 1970: NaN if it is no time, undefined if it is finer than that. */
export function ticksOf(time: unknown, precision: number): Int64 | undefined {
  const perMs = precision === 3 ? 1 : precision === 6 ? 1000 : NANOS_PER_MS;
  let ms: number;
  let nanos: number;
  if (time instanceof Date) {
    ms = time.getTime();
    nanos = (time as PreciseDate).extraNanoseconds ?? 0;
  } else [ms, nanos] = split(typeof time === 'bigint' ? undefined : time);
  if (!(Math.abs(ms) <= 8.64e15)) return NaN;
  const extra = (nanos * perMs) / NANOS_PER_MS;
  if (!Number.isInteger(extra)) return undefined;
  const whole = ms * perMs;
  const isExact = Number.isSafeInteger(whole) && Number.isSafeInteger(whole + extra);
  return isExact ? whole + extra : narrow(BigInt(ms) * BigInt(perMs) + BigInt(extra));
}

/** The reverse of `ticksOf`: a plain `Date` unless that would lose digits. */
export function timestampOf(ticks: Int64, precision: number): Date {
  const perMs = precision === 3 ? 1 : precision === 6 ? 1000 : NANOS_PER_MS;
  if (typeof ticks === 'bigint') return exactDate(...split(ticks * BigInt(NANOS_PER_MS / perMs)));
  let ms = Math.floor(ticks / perMs);
  if (ms * perMs === ticks) return exactDate(ms);
  const extra = ((ticks % perMs) + perMs) % perMs;
  ms = Math.round(ticks / perMs - extra / perMs);
  return exactDate(ms, extra * (NANOS_PER_MS / perMs));
}

function exactDate(ms: number, nanos = 0): Date {
  if (!(Math.abs(ms) <= 8.64e15)) {
    throw new MillpondError('INVALID_VALUE', `a stored time, ${ms} ms from 1970, is beyond what a Date can hold`);
  }
  return nanos === 0 ? new Date(ms) : new PreciseDate(ms, nanos);
}
