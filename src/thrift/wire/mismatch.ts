import { formatPath } from '../../base/options.js';
import { kindOf } from '../../base/text.js';
import { TYPE_NAMES } from './kinds.js';

/** The steps of a path that are shown, at each of its ends. */
const SHOWN_STEPS = 10;

/** A value that does not fit its declared type. */
export class Mismatch extends Error {
  /** The way to the value, which grows from its end as the error passes up through what holds it. */
  readonly path: (string | number)[] = [];

  /** Such as `filter.columns[2]: expected text, not 5`. */
  describe(): string {
    const { path, message } = this;
    if (path.length === 0) return message;
    if (path.length <= SHOWN_STEPS * 2) return `${formatPath(path)}: ${message}`;
    return `${formatPath(path.slice(0, SHOWN_STEPS))} … ${formatPath(path.slice(-SHOWN_STEPS))}: ${message}`;
  }
}

/** A value that Thrift can carry, but that JavaScript would hold wrongly. A reply with one is no fault of its server. */
export class Unrepresentable extends Mismatch {}

/** Adds a field, a key or an index to the path of a mismatch. Gives the error back, to be thrown again. */
export function within(step: string | number | undefined, error: unknown): unknown {
  if (error instanceof Mismatch && step !== undefined) error.path.unshift(step);
  return error;
}

/** Text is never shown, since it may be a secret. */
export function expected(what: string, value: unknown): Mismatch {
  if (typeof value === 'number' || typeof value === 'bigint') return new Mismatch(`expected ${what}, not ${value}`);
  const kind = typeof value === 'object' && value !== null && !Array.isArray(value) ? builtInName(value) : undefined;
  return new Mismatch(`expected ${what}, not ${kind ?? kindOf(value)}`);
}

/** Such as `a Map` or `a Promise`. */
function builtInName(value: object): string | undefined {
  const name = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return name === 'Object' ? undefined : `${/^[AEIO]/.test(name) ? 'an' : 'a'} ${name}`;
}

/** Whether a value's properties are its content. A Map, a Date or a promise would go out as an empty struct or map. */
export function holdsProperties(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  if (value.constructor === Object) return true;
  return !(
    Symbol.iterator in value ||
    value instanceof Date ||
    typeof (value as PromiseLike<unknown>).then === 'function'
  );
}

export function wrongElements(declared: number, sent: number): Mismatch {
  return new Mismatch(
    `expected elements of the type ${TYPE_NAMES[declared]}, not ${TYPE_NAMES[sent] ?? `the unknown type ${sent}`}`,
  );
}

export function lostKey(key: string): Mismatch {
  return new Unrepresentable(`a map has ${key}, which a compiler's module would lose; loadThrift keeps it`);
}
