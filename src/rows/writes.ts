import { type CallOptions, checkCallOptions } from '../base/options.js';
import type { CallKind, Calls } from '../driver/calls.js';
import type { Operation } from '../driver/operation.js';
import { type BatchSink, IterableWrite, isRows, type Part, type Rows } from './iterables.js';
import type { SchemaCache } from './schemas.js';
import { snapshotRow, type Tally } from './snapshot.js';
import type { WriteStore } from './store.js';
import { TableQueue } from './table-queue.js';
import { QueuedRow, Write } from './write.js';

/** About this many tables keep their queues between writes, since making one costs as much as a write. */
const IDLE_QUEUES = 10_000;
/** Other callers' rows pass a write that holds more than this. */
const BULK_BYTES = 2 * 1024 * 1024;

function capture<Op>(op: Op, values: unknown, index: number, tally: Tally): QueuedRow<Op> {
  const before = tally.bytes;
  return new QueuedRow(op, snapshotRow(values, tally), index, tally.bytes - before);
}

function captureAll<Op>(op: Op, given: readonly unknown[], tally: Tally): QueuedRow<Op>[] {
  const rows: QueuedRow<Op>[] = [];
  for (let index = 0; index < given.length; index++) rows.push(capture(op, given[index], index, tally));
  return rows;
}

/** Takes callers' writes, and merges those for one lane into few requests. Its calls reject rather than throw. */
export class Writes<Schema, Lane, Op> {
  readonly #calls: Calls;
  readonly #schemas: SchemaCache<Schema>;
  readonly #store: WriteStore<Schema, Lane, Op>;
  readonly #kind: Required<Pick<CallKind, 'keys'>>;
  readonly #tables = new Map<string, TableQueue<Schema, Lane, Op>>();
  #sweepAt = IDLE_QUEUES;

  constructor(calls: Calls, schemas: SchemaCache<Schema>, store: WriteStore<Schema, Lane, Op>) {
    this.#calls = calls;
    this.#schemas = schemas;
    this.#store = store;
    this.#kind = { keys: store.optionKeys ?? [] };
  }

  /** Writes one row, an array of them, or what an iterable gives. */
  write<R = void>(method: string, table: string, op: Op, given: unknown, options?: CallOptions): Promise<R> {
    try {
      const isArray = Array.isArray(given);
      if (!isArray && isRows(given))
        return this.#pull(method, table, op, [{ table, rows: given }], options) as Promise<R>;
      const tally = { bytes: 0 };
      const rows = isArray ? captureAll(op, given, tally) : [capture(op, given, 0, tally)];
      const write = this.#accept(method, table, rows, !isArray, tally.bytes, options);
      this.#enqueue(table, rows, write);
      return write.call.promise as Promise<R>;
    } catch (error) {
      return this.#calls.reject(method, table, error);
    }
  }

  /** Writes to several tables as one call. Each part's `rows` is anything that `write` takes. */
  async writeAcross(
    method: string,
    op: Op,
    given: readonly Required<Part<unknown>>[],
    options?: CallOptions,
  ): Promise<void> {
    const parts = given.map((part) => ({ ...part, rows: isRows(part.rows) ? part.rows : [part.rows] }));
    if (!parts.every(({ rows }) => Array.isArray(rows))) return this.#pull(method, undefined, op, parts, options);
    const tally = { bytes: 0 };
    const captured = parts.map((part) => ({ ...part, rows: captureAll(op, part.rows as unknown[], tally) }));
    const write = this.#accept(
      method,
      undefined,
      captured.flatMap(({ rows }) => rows),
      false,
      tally.bytes,
      options,
    );
    write.containers = captured.flatMap(({ label, rows }) => rows.map(() => label));
    for (const { table, rows } of captured) this.#enqueue(table, rows, write);
    await write.call.promise;
  }

  /** Resolves once the rows that have been given for a table so far are over. Undefined if they are already. */
  drained(table: string, operation: Operation): Promise<void> | undefined {
    const queue = this.#tables.get(table);
    if (queue === undefined || queue.idle) return undefined;
    return new Promise((resolve, cancelled) => {
      operation.onCancel({ cancelled });
      queue.whenDrained(resolve);
    });
  }

  #pull(
    method: string,
    table: string | undefined,
    op: Op,
    parts: Part<Rows>[],
    given: CallOptions | undefined,
  ): Promise<void> {
    if (given !== undefined) checkCallOptions(given, this.#kind.keys);
    const options = { signal: given?.signal, timeoutMs: given?.timeoutMs };
    const sink: BatchSink = {
      calls: this.#calls,
      capture: (values, index) => capture(op, values, index, { bytes: 0 }),
      begin: (row) => this.#accept(method, table, [row], false, row.bytes, options),
      isCurrent: ({ since }) => since === this.#schemas.clock,
      enqueue: (name, row, write) => this.#enqueue(name, [row as QueuedRow<Op>], write),
    };
    return new IterableWrite(method, sink).run(parts, options.signal);
  }

  #accept(
    method: string,
    table: string | undefined,
    rows: QueuedRow[],
    isSingle: boolean,
    bytes: number,
    options: CallOptions | undefined,
  ): Write {
    const call = this.#calls.start(method, table, bytes, options, this.#kind);
    const write = new Write(call, rows, isSingle, this.#schemas.clock);
    write.isBulk = bytes > BULK_BYTES;
    if (rows.length === 0) call.resolve(undefined);
    return write;
  }

  #enqueue(table: string, rows: QueuedRow<Op>[], write: Write): void {
    if (rows.length === 0 || write.call.done) return;
    const queue = this.#tables.get(table) ?? this.#open(table);
    for (const row of rows) {
      row.write = write;
      queue.push(row);
    }
    // Within its own call, so that the time is not taken from the deadlines of later callers.
    if (write.isBulk) queue.prepare();
  }

  #open(table: string): TableQueue<Schema, Lane, Op> {
    if (this.#tables.size >= this.#sweepAt) {
      for (const [name, { idle }] of this.#tables) if (idle) this.#tables.delete(name);
      this.#sweepAt = 2 * this.#tables.size + IDLE_QUEUES;
    }
    const queue = new TableQueue(table, this.#calls, this.#store, this.#schemas);
    this.#tables.set(table, queue);
    return queue;
  }
}
