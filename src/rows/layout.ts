import { MillpondError, messageOf } from '../base/errors.js';
import { kindOf, quote, suggest } from '../base/text.js';
import type { Column } from './columns.js';
import { isFields, isOptional, Unreadable } from './fields.js';
import { type Cell, type Converter, converterFor, invalidValue } from './values.js';

/** A row's cells in column order: `undefined` where it gave none. */
export type Cells = (Cell | null | undefined)[];

/** The columns of one table or container, and the checks of what users give against them. The key's columns come first. */
export class Layout<C extends Column = Column> {
  /** How errors name it, as in `table "metrics"`. */
  readonly subject: string;
  readonly columns: readonly C[];
  readonly keyCount: number;
  readonly #converters: Converter[];
  readonly #indexes: Map<string, number>;
  /** The names of the last row, and their columns: most rows have the same, in the same order. */
  readonly #lastNames: string[] = [];
  readonly #lastIndexes: number[] = [];

  /** `refine` adds a store's own limits to a column's converter. */
  constructor(
    subject: string,
    columns: readonly C[],
    keyCount: number,
    refine: (convert: Converter, column: C) => Converter = (convert) => convert,
  ) {
    this.subject = subject;
    this.columns = columns;
    this.keyCount = keyCount;
    this.#converters = columns.map((column) => refine(converterFor(subject, column), column));
    this.#indexes = new Map(columns.map(({ name }, index) => [name, index]));
  }

  /** Throws `UNKNOWN_COLUMN`, naming the nearest match. */
  indexOf(name: string): number {
    const index = this.#indexes.get(name);
    if (index !== undefined) return index;
    const message = `${this.subject} has no column ${quote(name)}${suggest(name, this.#indexes.keys())}`;
    throw new MillpondError('UNKNOWN_COLUMN', message);
  }

  /** Null and undefined are refused like any other value of the wrong kind. */
  cell(index: number, value: unknown): Cell {
    if (value instanceof Unreadable) throw this.invalid(index, `has a getter that threw: ${messageOf(value.error)}`);
    return (this.#converters[index] as Converter)(value);
  }

  invalid(index: number, why: string): MillpondError {
    return invalidValue(this.subject, this.columns[index] as C, why);
  }

  /** Checks a row that `snapshot` copied. Every key column must be given, and null only where it is allowed. */
  cells(row: unknown): Cells {
    if (
      typeof row !== 'object' ||
      row === null ||
      (Object.getPrototypeOf(row) !== Object.prototype && !isFields(row))
    ) {
      const kind = kindOf(row) === 'an object' ? Object.prototype.toString.call(row) : kindOf(row);
      throw new MillpondError('INVALID_VALUE', `${this.subject}: a row must be an object, not ${kind}`);
    }
    // oxlint-disable-next-line unicorn/no-new-array -- several times faster than Array.from
    const cells: Cells = new Array(this.columns.length);
    const names = this.#lastNames;
    const indexes = this.#lastIndexes;
    let position = 0;
    for (const name in row) {
      const value = (row as Record<string, unknown>)[name];
      if (value === undefined) continue;
      if (names[position] !== name) {
        if (!this.#indexes.has(name) && isOptional(row, name)) continue;
        indexes[position] = this.indexOf(name);
        names[position] = name;
      }
      const index = indexes[position++] as number;
      if (value !== null) cells[index] = this.cell(index, value);
      else if ((this.columns[index] as C).nullable) cells[index] = null;
      else throw this.invalid(index, 'cannot be null');
    }
    for (let index = 0; index < this.keyCount; index++) {
      if (cells[index] === undefined) throw this.invalid(index, 'is part of the key, and must be given');
    }
    return cells;
  }

  /** Only a row's key, which is all that routing needs. */
  keyOfRow(row: unknown): Cell[] {
    const key: Cell[] = [];
    try {
      for (let index = 0; index < this.keyCount; index++) {
        key.push(this.cell(index, (row as Record<string, unknown>)[(this.columns[index] as C).name]));
      }
    } catch (error) {
      // The full check names the real fault, which may be a misspelt column.
      this.cells(row);
      throw error;
    }
    return key;
  }

  /** Checks a key: an object with the key's columns, or the bare value of a key that has one. Other columns are ignored. */
  key(key: unknown): Cell[] {
    const { keyCount, subject } = this;
    if (keyCount === 0) throw new MillpondError('INVALID_VALUE', `${subject} has no key`);
    if (!isFields(key)) {
      if (keyCount === 1) return [this.cell(0, key)];
      const names = this.columns.slice(0, keyCount).map(({ name }) => quote(name));
      throw new MillpondError('INVALID_VALUE', `${subject}: the key must be an object with ${names.join(', ')}`);
    }
    for (const name in key) if (key[name] !== undefined && !isOptional(key, name)) this.indexOf(name);
    const cells: Cell[] = [];
    for (let index = 0; index < keyCount; index++) {
      const value = key[(this.columns[index] as C).name];
      if (value === undefined) throw this.invalid(index, 'is part of the key, and must be given');
      cells.push(this.cell(index, value));
    }
    return cells;
  }

  /** The columns to read: those named, each once, or all. */
  projection(names: readonly string[] | undefined): number[] {
    return names === undefined ? [...this.columns.keys()] : [...new Set(names)].map((name) => this.indexOf(name));
  }
}
