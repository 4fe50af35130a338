import type { CallOptions } from '../base/options.js';
import { detached } from '../base/time.js';
import type { Calls } from '../driver/calls.js';
import type { SchemaCache } from './schemas.js';
import { snapshot, type Tally } from './snapshot.js';
import { TableQueue, type WriteStore } from './table-queue.js';
import { QueuedRow, Write, type WriteShape } from './write.js';

/** About this many tables keep their queues between writes, since making one costs as much as a write. */
const IDLE_QUEUES = 10_000;

/** Takes callers' writes, and merges those for one lane into one request. Its calls reject rather than throw. */
export class Writes<Schema, Lane, Op> {
  readonly #calls: Calls;
  readonly #schemas: SchemaCache<Schema>;
  readonly #store: WriteStore<Schema, Lane, Op>;
  readonly #tables = new Map<string, TableQueue<Schema, Lane, Op>>();
  #sweepAt = IDLE_QUEUES;
  #due: TableQueue<Schema, Lane, Op>[] = [];
  #order = 0;

  constructor(calls: Calls, schemas: SchemaCache<Schema>, store: WriteStore<Schema, Lane, Op>) {
    this.#calls = calls;
    this.#schemas = schemas;
    this.#store = store;
  }

  /** Writes one row, or an array of them. */
  write<R = void>(method: string, table: string, op: Op, given: unknown, options?: CallOptions): Promise<R> {
    try {
      const tally = { bytes: 0 };
      const isArray = Array.isArray(given);
      const rows = isArray ? this.#captureAll(op, given, tally) : [this.#capture(op, given, 0, tally)];
      const write = this.#accept(method, table, rows, isArray ? 'array' : 'row', tally, options);
      this.#enqueue(table, rows, write);
      return write.call.promise as Promise<R>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Writes to several tables as one call. A failure names its table by `label`. */
  async writeAcross(
    method: string,
    op: Op,
    given: readonly { table: string; label: string; rows: readonly unknown[] }[],
    options?: CallOptions,
  ): Promise<void> {
    const tally = { bytes: 0 };
    const parts = given.map(({ table, label, rows }) => ({ table, label, rows: this.#captureAll(op, rows, tally) }));
    const all = parts.flatMap(({ rows }) => rows);
    const labels = (): string[] => parts.flatMap(({ label, rows }) => rows.map(() => label));
    const write = this.#accept(method, undefined, all, labels, tally, options);
    for (const { table, rows } of parts) this.#enqueue(table, rows, write);
    await write.call.promise;
  }

  #capture(op: Op, values: unknown, index: number, tally: Tally): QueuedRow<Op> {
    const before = tally.bytes;
    return new QueuedRow(op, snapshot(values, tally), index, tally.bytes - before);
  }

  #captureAll(op: Op, given: readonly unknown[], tally: Tally): QueuedRow<Op>[] {
    const rows: QueuedRow<Op>[] = [];
    for (let index = 0; index < given.length; index++) rows.push(this.#capture(op, given[index], index, tally));
    return rows;
  }

  #accept(
    method: string,
    table: string | undefined,
    rows: QueuedRow<Op>[],
    shape: WriteShape,
    tally: Tally,
    options: CallOptions | undefined,
  ): Write {
    const call = this.#calls.start(method, table, tally.bytes, options);
    if (rows.length === 0) call.resolve(undefined);
    return new Write(call, rows, shape, this.#schemas.clock);
  }

  #enqueue(table: string, rows: QueuedRow<Op>[], write: Write): void {
    if (rows.length === 0 || write.call.done) return;
    const queue = this.#tables.get(table) ?? this.#open(table);
    for (const row of rows) {
      row.write = write;
      row.order = ++this.#order;
      // The writes of this tick travel together, and no timer holds any of them back.
      if (queue.push(row) && this.#due.push(queue) === 1) detached(() => process.nextTick(this.#flush));
    }
  }

  #open(table: string): TableQueue<Schema, Lane, Op> {
    if (this.#tables.size >= this.#sweepAt) {
      for (const [name, { idle }] of this.#tables) if (idle) this.#tables.delete(name);
      this.#sweepAt = 2 * this.#tables.size + IDLE_QUEUES;
    }
    const queue = new TableQueue(table, this.#store, this.#schemas);
    this.#tables.set(table, queue);
    return queue;
  }

  readonly #flush = (): void => {
    const due = this.#due;
    this.#due = [];
    for (const queue of due) queue.flush();
  };
}
