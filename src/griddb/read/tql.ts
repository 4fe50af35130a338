import { types } from 'node:util';
import { MillpondError } from '../../base/errors.js';
import { kindOf } from '../../base/text.js';
import type { Layout } from '../../rows/layout.js';
import { timestampOf } from '../../rows/timestamps.js';
import { checkTemplate, exactTicks, isSendable } from './templates.js';

/** What may stand in a `tql` template. Another template is included as it is. */
export type TqlValue = string | number | bigint | boolean | Date | null | Tql;

type Part = string | { readonly column: string };

function invalid(why: string): MillpondError {
  return new MillpondError('INVALID_VALUE', `tql: ${why}`);
}

export function columnText(layout: Layout, index: number): string {
  return `"${layout.columns[index]?.name}"`;
}

/** A query whose values cannot change its meaning. The `tql` tag makes one. */
export class Tql {
  readonly #parts: readonly Part[];
  /** What is wrong with it. The query that uses it fails with this, since calls reject and do not throw. */
  readonly #fault: unknown;

  constructor(build: (partsOf: (query: Tql) => readonly Part[]) => Part[]) {
    try {
      this.#parts = build((query) => query.#checkedParts());
    } catch (error) {
      this.#parts = [];
      this.#fault = error;
    }
  }

  /** The text to send. Column names are checked here. */
  static render(query: unknown, layout: Layout): string {
    if (typeof query === 'string') return checkText(query);
    if (!(query instanceof Tql)) throw invalid(`a query is a tql template or text, not ${kindOf(query)}`);
    const text = (part: Part): string =>
      typeof part === 'string' ? part : columnText(layout, layout.indexOf(part.column));
    return checkText(query.#checkedParts().map(text).join(' '));
  }

  #checkedParts(): readonly Part[] {
    if (this.#fault !== undefined) throw this.#fault;
    return this.#parts;
  }
}

function checkText(text: string): string {
  if (isSendable(text)) return text;
  throw invalid('a query cannot hold a NUL or a lone surrogate');
}

function numberText(value: number | bigint): string {
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) !== value) throw invalid('a bigint must fit 64 bits');
  if (Number.isNaN(value)) throw invalid('NaN cannot be compared');
  // After a minus sign, another would begin a comment. The least integer has no positive twin.
  if (value === -(2n ** 63n)) return '(-9223372036854775807-1)';
  if (value < 0) return `(-${numberText(-value)})`;
  if (value === Infinity) return '(1e308*10)';
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value.toExponential();
}

function timeText(time: Date): string {
  const { ticks, precision } = exactTicks(time, invalid);
  const text = timestampOf(ticks, precision).toISOString();
  return `TIMESTAMP${precision === 3 ? '' : precision === 6 ? '_US' : '_NS'}('${text}')`;
}

/** One value as TQL. */
export function literal(value: unknown): string {
  if (typeof value === 'string') return `'${value.replaceAll("'", "''")}'`;
  if (typeof value === 'number' || typeof value === 'bigint') return numberText(value);
  // TQL has no words for true and false.
  if (typeof value === 'boolean') return value ? '(1=1)' : '(1=0)';
  if (value === null) return 'NULL';
  if (types.isDate(value)) return timeText(value);
  throw invalid(`a value is text, a number, a bigint, a boolean, a Date or null, not ${kindOf(value)}`);
}

/**
 * Writes a query with values in it: tql`select * where name = ${name}`. Put no quotes around a value.
 * `tql.column(name)` stands for a column whose name is not known in advance.
 */
export function tql(texts: TemplateStringsArray, ...values: TqlValue[]): Tql {
  return new Tql((partsOf) =>
    checkTemplate(texts, invalid).flatMap((text, index): readonly Part[] => {
      if (index === texts.length - 1) return [text];
      const value = values[index];
      return value instanceof Tql ? [text, ...partsOf(value)] : [text, literal(value)];
    }),
  );
}

/** A column by name, which is checked against the container's schema. */
tql.column = (name: string): Tql =>
  new Tql(() => {
    if (typeof name !== 'string') throw invalid(`a column's name is text, not ${kindOf(name)}`);
    return [{ column: name }];
  });
