// Reads through SQL: of partitioned tables, and of pages that begin after a text key.
import type { Operation } from '../../driver/operation.js';
import type { Column } from '../../rows/columns.js';
import { snapshot } from '../../rows/snapshot.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import type { Condition } from '../../rows/where.js';
import { changed } from '../messages/errors.js';
import type { Container } from '../routing/container.js';
import type { SqlPort } from '../routing/sql-port.js';
import type { Field, Format } from '../wire/columns.js';
import { anyOf, keyEquals, OPERATORS } from './conditions.js';
import type { Criteria } from './search.js';
import { quoteName, StatementBuilder, withRightCounts } from './sql.js';

/** A statement about one container's rows. */
export class TableStatement extends StatementBuilder {
  readonly table: string;
  readonly #fields: readonly Field[];

  constructor({ description, format }: Container) {
    super();
    this.table = quoteName(description.name);
    this.#fields = format.fields;
  }

  columns(indexes: readonly number[]): string {
    return indexes.map((index) => quoteName((this.#fields[index] as Field).column.name)).join(', ');
  }

  /** Binds a cell of the column at `index`. */
  cell(index: number, cell: Cell | null | undefined): string {
    return this.bind((this.#fields[index] as Field).code, cell);
  }

  allOf(conditions: readonly Condition[]): string {
    return conditions.length === 0 ? '(1=1)' : `(${conditions.map((one) => this.#condition(one)).join(' AND ')})`;
  }

  anyKeyOf(keys: readonly Cell[][]): string {
    if (keys[0]?.length !== 1) return anyOf(keys.map((key) => this.allOf(keyEquals(key))));
    return this.#condition({ index: 0, test: 'in', cells: keys.flat() });
  }

  #condition(condition: Condition): string {
    const { index } = condition;
    const name = this.columns([index]);
    if ('cell' in condition) return `${name} ${OPERATORS[condition.test]} ${this.cell(index, condition.cell)}`;
    if (!('cells' in condition)) return `${name} IS ${condition.test === 'null' ? '' : 'NOT '}NULL`;
    const marks = [...new Set(condition.cells)].map((cell) => this.cell(index, cell));
    return marks.length === 0 ? anyOf([]) : `${name} IN (${marks.join(', ')})`;
  }
}

/** Equal for equal keys. */
export function keyText(key: readonly Cell[]): string {
  return JSON.stringify(key.map(String));
}

/** SQL names no version of a table, so a result's columns are compared with those that we know. */
function expectColumns({ description, format }: Container, indexes: readonly number[]): (found: Format) => void {
  return ({ fields }) => {
    const isSame = (index: number, place: number): boolean =>
      fields[place]?.code === format.fields[index]?.code &&
      fields[place]?.column.name === format.fields[index]?.column.name;
    if (fields.length !== indexes.length || !indexes.every(isSame)) throw changed(description.name);
  };
}

/** Gives a row or undefined for each key in turn. */
export async function selectByKeys(
  port: SqlPort,
  operation: Operation,
  container: Container,
  keys: readonly Cell[][],
): Promise<(Row | undefined)[]> {
  const { layout } = container;
  const statement = new TableStatement(container);
  statement.text = `SELECT * FROM ${statement.table} WHERE ${statement.anyKeyOf(keys)}`;
  const rows = await port.rows(operation, statement, expectColumns(container, layout.projection(undefined)));
  const byKey = new Map(rows.map((row) => [keyText(layout.key(row)), row]));
  const given = new Set<Row | undefined>([undefined]);
  return keys.map((key) => {
    const row = byKey.get(keyText(key));
    // Callers who asked for the same key must not share an object.
    return given.size < given.add(row).size ? row : row && snapshot(row);
  });
}

/** `indexes` are the columns to read; all of them by default. */
export function selectRows(
  port: SqlPort,
  operation: Operation,
  container: Container,
  { conditions, ranges, isOrdered, limit }: Criteria,
  indexes?: readonly number[],
): Promise<Row[]> {
  const all = container.layout.projection(undefined);
  const statement = new TableStatement(container);
  const where = `${statement.allOf(conditions)} AND ${anyOf(ranges.map((range) => statement.allOf(range)))}`;
  statement.text = `SELECT ${indexes ? statement.columns(indexes) : '*'} FROM ${statement.table} WHERE ${where}`;
  if (isOrdered) statement.text += ` ORDER BY ${statement.columns(all.slice(0, container.layout.keyCount))}`;
  if (limit !== Infinity) statement.text += ` LIMIT ${limit}`;
  return port.rows(operation, statement, expectColumns(container, indexes ?? all));
}

export async function countRows(
  port: SqlPort,
  operation: Operation,
  container: Container,
  conditions: readonly Condition[],
): Promise<number> {
  const statement = new TableStatement(container);
  const where = conditions.length === 0 ? '' : ` WHERE ${statement.allOf(conditions)}`;
  statement.text = withRightCounts(`SELECT COUNT(*) AS n FROM ${statement.table}${where}`);
  const [row] = await port.rows(operation, statement);
  return Number(row?.n);
}

/** SQL reads an array as null. */
export function isArrayAt({ layout }: Container, index: number): boolean {
  return (layout.columns[index] as Column).type.endsWith('[]');
}
