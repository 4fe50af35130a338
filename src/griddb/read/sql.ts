import { types } from 'node:util';
import { MillpondError } from '../../base/errors.js';
import { kindOf } from '../../base/text.js';
import { narrow } from '../../rows/int64.js';
import type { Cell } from '../../rows/values.js';
import type { SqlStatement } from '../messages/sql.js';
import { Code } from '../wire/columns.js';
import { checkTemplate, exactTicks, isSendable, masked } from './templates.js';

/** What may stand in a `sql` template. Another template is included as it is. */
export type SqlValue = string | number | bigint | boolean | Date | Uint8Array | null | Sql;

/** The server takes no parameter there. */
const BEFORE_COUNT = /\b(?:limit|offset)\s*$/i;
const TIME_CODES = { 3: Code.millis, 6: Code.micros, 9: Code.nanos };

function invalid(why: string): MillpondError {
  return new MillpondError('INVALID_VALUE', `sql: ${why}`);
}

/** Builds a statement from left to right. */
export class StatementBuilder implements SqlStatement {
  text = '';
  readonly codes: Code[] = [];
  readonly cells: (Cell | null)[] = [];

  /** Gives the mark that stands for the parameter. Marks must enter the text in the order in which they were given. */
  bind(code: Code, cell: Cell | null | undefined): string {
    this.codes.push(code);
    this.cells.push(cell ?? null);
    return '?';
  }
}

/** A statement whose values cannot change its meaning. The `sql` tag makes one. */
export class Sql {
  readonly #statement = new StatementBuilder();
  /** What is wrong with it. The call that uses it fails with this, since calls reject and do not throw. */
  readonly #fault: unknown;

  constructor(build: (statement: StatementBuilder) => void) {
    try {
      build(this.#statement);
    } catch (error) {
      this.#fault = error;
    }
  }

  static statementOf(given: unknown): SqlStatement {
    if (typeof given === 'string') return { text: checkText(given), codes: [], cells: [] };
    if (!(given instanceof Sql)) throw invalid(`a statement is a sql template or text, not ${kindOf(given)}`);
    if (given.#fault !== undefined) throw given.#fault;
    return given.#statement;
  }
}

function checkText(text: string): string {
  if (isSendable(text)) return text;
  throw invalid('text cannot hold a NUL or a lone surrogate');
}

/** In double quotes, where letter case counts. */
export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The server miscounts `COUNT(*)` under a test of a column that has nulls. `COUNT(1)` means the same, and is right. */
export function withRightCounts(text: string): string {
  if (!/count/i.test(text)) return text;
  const plain = masked(text);
  if (!/\bwhere\b/i.test(plain)) return text;
  const stars = new Set(
    Array.from(plain.matchAll(/\bcount\s*\(\s*(?=\*)/gi), (match) => match.index + match[0].length),
  );
  return text.replace(/\*/g, (star, at: number) => (stars.has(at) ? '1' : star));
}

/** Adds one value, and gives the text that stands for it. */
function add(statement: StatementBuilder, value: unknown): string {
  if (typeof value === 'string') return statement.bind(Code.string, checkText(value));
  if (typeof value === 'boolean') return statement.bind(Code.bool, value);
  if (typeof value === 'number') {
    return statement.bind(Number.isSafeInteger(value) && !Object.is(value, -0) ? Code.int64 : Code.double, value);
  }
  if (typeof value === 'bigint') {
    if (BigInt.asIntN(64, value) !== value) throw invalid('a bigint must fit 64 bits');
    return statement.bind(Code.int64, narrow(value));
  }
  if (value === null) return statement.bind(Code.any, null);
  if (types.isUint8Array(value)) return statement.bind(Code.binary, Buffer.from(value));
  if (types.isDate(value)) {
    const { ticks, precision } = exactTicks(value, invalid);
    return statement.bind(TIME_CODES[precision], ticks);
  }
  if (!(value instanceof Sql)) {
    throw invalid(`a value is text, a number, a bigint, a boolean, a Date, bytes or null, not ${kindOf(value)}`);
  }
  const { text, codes, cells } = Sql.statementOf(value);
  codes.forEach((code, index) => statement.bind(code, cells[index]));
  return text;
}

function countText(value: unknown): string {
  if ((Number.isSafeInteger(value) || typeof value === 'bigint') && (value as number) >= 0) return String(value);
  throw invalid('a limit or an offset is a whole number of at least 0');
}

function tag(texts: TemplateStringsArray, ...values: SqlValue[]): Sql {
  return new Sql((statement) => {
    for (const [index, text] of checkTemplate(texts, invalid).entries()) {
      // It would take the place of a value, and shift all the later ones.
      if (text.includes('?') && masked(text).includes('?')) throw invalid('write a value as ${value}, not as ?');
      statement.text += checkText(text);
      if (index === texts.length - 1) break;
      const value = values[index];
      const isCount = !(value instanceof Sql) && BEFORE_COUNT.test(text);
      statement.text += ` ${isCount ? countText(value) : add(statement, value)} `;
    }
    statement.text = withRightCounts(statement.text);
  });
}

function name(text: string): Sql {
  return new Sql((statement) => {
    if (typeof text !== 'string' || text === '') throw invalid(`a name is text that is not empty, not ${kindOf(text)}`);
    statement.text = quoteName(checkText(text));
  });
}

export interface SqlTag {
  (texts: TemplateStringsArray, ...values: SqlValue[]): Sql;
  /** A table or column whose name is not known in advance. It must be spelt as it was created. */
  readonly name: (text: string) => Sql;
}

/** Writes a statement whose values are bound parameters: sql`SELECT * FROM stock WHERE item = ${item}`. Put no quotes around a value. */
// A function's own `name` cannot be assigned to.
export const sql = Object.defineProperty(tag, 'name', { value: name }) as SqlTag;
