import { types } from 'node:util';
import { MillpondError } from '../../base/errors.js';
import { kindOf } from '../../base/text.js';
import type { Layout } from '../../rows/layout.js';
import { ticksOf, timestampOf } from '../../rows/timestamps.js';

/** What may stand in a `tql` template. Another template is included as it is. */
export type TqlValue = string | number | bigint | boolean | Date | null | Tql;

type Part = string | { readonly column: string };

/** Text in quotes and comments, where a value's own quotes would end what they should begin. */
const QUOTED = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*\n|\/\*[^]*?\*\/|(['"`[]|--|\/\*)/g;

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
  if (!text.includes('\0') && (text as string & { isWellFormed(): boolean }).isWellFormed()) return text;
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
  const year = time.getUTCFullYear();
  if (!(year >= 1970 && year <= 9999)) throw invalid('a Date must be valid, and in the years 1970 to 9999');
  const precision = [3, 6].find((digits) => ticksOf(time, digits) !== undefined) ?? 9;
  const text = timestampOf(ticksOf(time, precision) ?? NaN, precision).toISOString();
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

function endsInsideQuotes(text: string): boolean {
  for (const [, unclosed] of text.matchAll(QUOTED)) if (unclosed !== undefined) return true;
  return false;
}

/**
 * Writes a query with values in it: tql`select * where name = ${name}`. Put no quotes around a value.
 * `tql.column(name)` stands for a column whose name is not known in advance.
 */
export function tql(texts: TemplateStringsArray, ...values: TqlValue[]): Tql {
  return new Tql((partsOf) => {
    if (!Array.isArray(texts?.raw)) throw invalid('it is a tag, to be written right before a template');
    return texts.flatMap((text, index): readonly Part[] => {
      const isLast = index === values.length;
      if (text === undefined) throw invalid('the template has a bad escape');
      // The new line ends a last comment, in case this template is included in another.
      const whole = isLast && text.includes('--') ? `${text}\n` : text;
      if (endsInsideQuotes(whole)) {
        throw invalid(
          isLast
            ? 'a quote or a comment is not closed'
            : `value ${index + 1} stands inside quotes or a comment; values are quoted for you`,
        );
      }
      const value = values[index];
      return isLast ? [whole] : value instanceof Tql ? [whole, ...partsOf(value)] : [whole, literal(value)];
    });
  });
}

/** A column by name, which is checked against the container's schema. */
tql.column = (name: string): Tql =>
  new Tql(() => {
    if (typeof name !== 'string') throw invalid(`a column's name is text, not ${kindOf(name)}`);
    return [{ column: name }];
  });
