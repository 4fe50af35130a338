// Writes to partitioned tables, which go through SQL. It has no sessions, so a table has one request under way at a time.
import { MillpondError } from '../../base/errors.js';
import { Branch, branch } from '../../driver/branches.js';
import { notRun } from '../../driver/errors.js';
import type { Operation } from '../../driver/operation.js';
import type { Batch } from '../../rows/batch.js';
import type { Cells } from '../../rows/layout.js';
import type { WriteRequest, WriteStore } from '../../rows/store.js';
import type { Cell } from '../../rows/values.js';
import type { Context } from '../context.js';
import { isStale } from '../messages/errors.js';
import type { SqlStatement } from '../messages/sql.js';
import { keyText, TableStatement } from '../read/sql-search.js';
import type { Container } from '../routing/container.js';
import type { Op } from './writer.js';

const MOST_ROWS = 1000;
const MOST_CELLS = 10_000;
const MOST_BYTES = 256 * 1024;
/** Each is a statement, since only then does the server say whether the row was there. */
const MOST_REMOVES = 32;
/** The smallest block size takes this much text in a cell. A row with more may be refused, so it travels alone. */
const SAFE_TEXT_BYTES = 31_744;
const IN_CALL_ORDER: readonly Cell[] = [];

/** Once sent, it runs to its end even if its callers have gone, so that no later write can overtake it. */
class Unstoppable extends Branch {
  readonly #trunk: Operation;
  #isSent = false;

  constructor(trunk: Operation) {
    super(trunk);
    this.#trunk = trunk;
    trunk.onCancel({ cancelled: (reason) => this.#isSent || this.cancel(reason) });
  }

  override sent(node: string): void {
    super.sent(node);
    this.#isSent = true;
  }

  override requeued(error: unknown): void {
    super.requeued(error);
    this.#isSent = false;
    if (this.#trunk.done) this.cancel(this.#trunk.reason);
  }
}

function update({ sqlPort }: Context, operation: Operation, statement: SqlStatement): Promise<number> {
  return sqlPort.update(new Unstoppable(operation), statement);
}

/** Whether the server has refused a statement over something that may lie in just one of its rows. */
function blamesRow(error: unknown): error is MillpondError {
  return error instanceof MillpondError && error.code === 'INVALID_VALUE' && !isStale(error);
}

/** Rows as one `INSERT`, which the server runs dozens of times faster than as many sets of parameters. */
class Inserts implements WriteRequest<Op> {
  readonly #context: Context;
  readonly #container: Container;
  readonly #rows: Cells[] = [];
  #bytes = 0;

  constructor(context: Context, container: Container) {
    this.#context = context;
    this.#container = container;
  }

  add(_: Op, values: unknown): boolean {
    const rows = this.#rows;
    const cellCount = rows.length * this.#container.layout.columns.length;
    if (rows.length === MOST_ROWS || cellCount >= MOST_CELLS || this.#bytes >= MOST_BYTES) return false;
    const cells = this.#container.cells(values);
    const isDoubtful = cells.some((cell) => typeof cell === 'string' && Buffer.byteLength(cell) > SAFE_TEXT_BYTES);
    if (isDoubtful && rows.length > 0) return false;
    for (const cell of cells) this.#bytes += (cell as Partial<Uint8Array> | null | undefined)?.length ?? 8;
    if (isDoubtful) this.#bytes = Infinity;
    rows.push(cells);
    return true;
  }

  async send(batch: Batch<Op>): Promise<void> {
    await this.#context.catalog.confirmTable(batch, this.#container);
    await this.#insert(batch, 0, this.#rows.length);
  }

  /** The server does not say which row is bad. Rows with a key can only replace themselves, so halves are then tried. */
  async #insert(batch: Batch<Op>, from: number, to: number): Promise<void> {
    try {
      await update(this.#context, batch, this.#statement(this.#rows.slice(from, to)));
      for (let position = from; position < to; position++) batch.succeed(position);
    } catch (error) {
      if (!blamesRow(error) || batch.done) throw error;
      if (to - from === 1) return batch.fail(from, notRun(error));
      if (this.#container.layout.keyCount === 0) throw error;
      batch.requeued(error);
      const middle = (from + to) >> 1;
      await this.#insert(batch, from, middle);
      await this.#insert(batch, middle, to);
    }
  }

  #statement(rows: readonly Cells[]): SqlStatement {
    const { layout } = this.#container;
    const statement = new TableStatement(this.#container);
    const indexes = layout.projection(undefined);
    // SQL promises no order among a statement's rows, so only the last with each key is sent.
    const keyOf = (cells: Cells): string => keyText(cells.slice(0, layout.keyCount) as Cell[]);
    const latest = layout.keyCount === 0 ? rows : [...new Map(rows.map((cells) => [keyOf(cells), cells])).values()];
    const tuples = latest.map((cells) => `(${indexes.map((index) => statement.cell(index, cells[index])).join()})`);
    // With a list of columns the server takes twenty times as long.
    statement.text = `INSERT OR REPLACE INTO ${statement.table} VALUES ${tuples.join()}`;
    return statement;
  }
}

/** Removes of different keys, side by side. */
class Deletes implements WriteRequest<Op> {
  readonly #context: Context;
  readonly #container: Container;
  readonly #keys = new Map<string, Cell[]>();

  constructor(context: Context, container: Container) {
    this.#context = context;
    this.#container = container;
  }

  add(_: Op, values: unknown): boolean {
    if (this.#keys.size === MOST_REMOVES) return false;
    const key = this.#container.layout.key(values);
    return this.#keys.size < this.#keys.set(keyText(key), key).size;
  }

  async send(batch: Batch<Op>): Promise<void> {
    await this.#context.catalog.confirmTable(batch, this.#container);
    const remove = async ([position, key]: [number, Cell[]], one: Operation): Promise<void> => {
      const statement = new TableStatement(this.#container);
      statement.text = `DELETE FROM ${statement.table} WHERE ${statement.anyKeyOf([key])}`;
      batch.succeed(position, (await update(this.#context, one, statement)) > 0);
    };
    const outcomes = await branch(batch, [...[...this.#keys.values()].entries()], remove, (all) =>
      Promise.allSettled(all),
    );
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
    if (errors.length > 0) throw errors.find((error) => error?.mayHaveRun) ?? errors[0];
  }
}

/** Adds partitioned tables to the store that writes to containers. */
export function withPartitionedTables(
  context: Context,
  store: WriteStore<Container, Container, Op>,
): WriteStore<Container, Container, Op> {
  return {
    ...store,
    key: (container, op, values) => (container.isPartitioned ? IN_CALL_ORDER : store.key(container, op, values)),
    begin(container, lane, group) {
      if (!container.isPartitioned) return store.begin(container, lane, group);
      return group === store.groupOf?.('remove') ? new Deletes(context, container) : new Inserts(context, container);
    },
  };
}
