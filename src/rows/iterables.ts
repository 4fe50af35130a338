import { Readable } from 'node:stream';
import { types } from 'node:util';
import { hasCode, MillpondError, type RowFailure } from '../base/errors.js';
import { nextTurn, now } from '../base/time.js';
import type { Calls } from '../driver/calls.js';
import { type QueuedRow, rowsFailed, type Write } from './write.js';

const MOST_FAILURES = 1000;
/** Pulling stops while this much waits for the server. */
const WINDOW_BYTES = 8 * 1024 * 1024;
/** A batch takes rows for this long, so that each has nearly all of the deadline, and up to this size. */
const BATCH_MS = 10;
const BATCH_BYTES = 512 * 1024;

export type Rows = Iterable<unknown> | AsyncIterable<unknown>;

/** The rows of a call for one table. Its failures name `label` as their container. */
export interface Part<R = Rows> {
  readonly table: string;
  readonly label?: string;
  readonly rows: R;
}

/** Text and bytes are iterable too, but are single keys. */
export function isRows(value: unknown): value is Rows {
  if (typeof value !== 'object' || value === null) return false;
  return (Symbol.iterator in value && !types.isUint8Array(value)) || Symbol.asyncIterator in value;
}

/** Hands each row to `take`, and waits only if that gives a promise. A throw closes the source. */
export async function pull(rows: Rows, take: (row: unknown) => Promise<unknown> | undefined): Promise<void> {
  if (Symbol.asyncIterator in rows) {
    for await (const row of rows) await take(row);
    return;
  }
  for (const row of rows) {
    const pause = take(row);
    if (pause !== undefined) await pause;
  }
}

/** What an `IterableWrite` needs of the client's writes. */
export interface BatchSink {
  readonly calls: Calls;
  capture(values: unknown, index: number): QueuedRow;
  /** Starts a call with this row. One that is refused is `done` at once. */
  begin(row: QueuedRow): Write;
  /** Whether the schemas are as they were when the write began. */
  isCurrent(write: Write): boolean;
  enqueue(table: string, row: QueuedRow, write: Write): void;
}

/** Rows that were pulled together, and are one call. */
interface Pulled {
  readonly write: Write;
  readonly began: number;
  bytes: number;
}

/** Writes the rows of iterables. Each is queued as it is pulled, in batches that have deadlines of their own. */
export class IterableWrite {
  readonly #method: string;
  readonly #sink: BatchSink;
  #source: Rows | undefined = undefined;
  #batch: Pulled | undefined = undefined;
  readonly #count = { pulled: 0, open: 0, openBytes: 0, written: 0, failed: 0 };
  /** Those of each batch that has some, by the number of rows pulled before it. */
  readonly #failures = new Map<number, readonly RowFailure[]>();
  #mayHaveRun = false;
  /** No further row is wanted. */
  #stopped = false;
  /** The first error that was not about single rows. */
  #fault: { error: unknown } | undefined = undefined;
  #wake: (() => void) | undefined = undefined;
  #finish!: () => void;

  constructor(method: string, sink: BatchSink) {
    this.#method = method;
    this.#sink = sink;
  }

  /** Settles once every row that was pulled has an outcome, even if the source is then still waiting for another. */
  async run(parts: readonly Part[], signal: AbortSignal | undefined): Promise<void> {
    const abort = (): void => this.#stop({ error: signal?.reason });
    signal?.addEventListener('abort', abort);
    await new Promise<void>((resolve) => {
      this.#finish = resolve;
      this.#pullAll(parts).then(
        () => this.#stop(),
        (error) => this.#stopped || this.#stop({ error }),
      );
    });
    signal?.removeEventListener('abort', abort);
    const failures = [...this.#failures].sort(([a], [b]) => a - b).flatMap(([, some]) => some);
    if (this.#fault !== undefined) throw this.#withProgress(this.#fault.error, failures);
    if (failures.length === 0) return;
    const what = failures.length < MOST_FAILURES ? this.#method : `${this.#method} stopped pulling rows`;
    throw rowsFailed(what, failures, this.#count.pulled, this.#mayHaveRun);
  }

  /** The error as it concerns all the batches. */
  #withProgress(error: unknown, failures: readonly RowFailure[]): unknown {
    if (!(error instanceof MillpondError && (this.#mayHaveRun || failures.length > 0))) return error;
    const progress = { mayHaveRun: this.#mayHaveRun, ...(failures.length > 0 && { failures }) };
    return new MillpondError(error.code, error.message, { ...(error as object), cause: error.cause, ...progress });
  }

  async #pullAll(parts: readonly Part[]): Promise<void> {
    for (const part of parts) {
      let index = 0;
      await pull((this.#source = part.rows), (values) => this.#take(part, values, index++));
      this.#source = undefined;
    }
  }

  #take({ table, label }: Part, values: unknown, index: number): Promise<void> | undefined {
    this.#throwIfStopped();
    const row = this.#sink.capture(values, index);
    const last = this.#batch;
    const batch = last !== undefined && this.#fits(last, row) ? last : this.#begin(row);
    if (batch === last) batch.write.append(row);
    if (label !== undefined) (batch.write.containers ??= []).push(label);
    this.#sink.enqueue(table, row, batch.write);
    batch.bytes += row.bytes;
    this.#count.pulled++;
    this.#count.open++;
    this.#count.openBytes += row.bytes;
    // Between batches, a source that never waits must let sockets and timers have their turn.
    const goesOn = (last === undefined || batch === last) && !batch.write.call.done;
    return goesOn && this.#hasRoom() ? undefined : this.#pause();
  }

  #fits({ write, began, bytes }: Pulled, row: QueuedRow): boolean {
    const { calls } = this.#sink;
    if (!write.isOpen || calls.closed || calls.heldBytes + row.bytes > calls.maxQueuedBytes) return false;
    return bytes < BATCH_BYTES && now() - began < BATCH_MS && this.#sink.isCurrent(write);
  }

  #begin(row: QueuedRow): Pulled {
    const batch = { write: this.#sink.begin(row), began: now(), bytes: 0 };
    const before = this.#count.pulled;
    batch.write.call.promise.then(
      () => this.#ended(batch, 0, true),
      (error) => {
        const failures = hasCode(error, 'ROWS_FAILED') ? error.failures : undefined;
        if (failures === undefined) this.#stop({ error });
        else this.#failures.set(before, failures);
        this.#ended(batch, failures?.length ?? batch.write.rows.length, error?.mayHaveRun === true);
      },
    );
    return (this.#batch = batch);
  }

  #ended({ write, bytes }: Pulled, failed: number, mayHaveRun: boolean): void {
    const count = this.#count;
    count.open -= write.rows.length;
    count.openBytes -= bytes;
    count.written += write.rows.length - failed;
    count.failed += failed;
    this.#mayHaveRun ||= mayHaveRun;
    if (this.#stopped || count.failed >= MOST_FAILURES) this.#stop();
    else this.#wake?.();
  }

  /** The window opens as rows succeed, so that a source of bad rows is not pulled far past the limit of failures. */
  #hasRoom(): boolean {
    const { open, openBytes, written, failed } = this.#count;
    const { heldBytes, maxQueuedBytes } = this.#sink.calls;
    if (open === 0) return true;
    return open < MOST_FAILURES - failed + 4 * written && openBytes < WINDOW_BYTES && heldBytes < maxQueuedBytes / 2;
  }

  async #pause(): Promise<void> {
    await new Promise<void>(nextTurn);
    while (!this.#stopped && !this.#hasRoom()) await new Promise<void>((wake) => (this.#wake = wake));
    this.#throwIfStopped();
  }

  #throwIfStopped(): void {
    if (this.#stopped) throw new Error('no further row is wanted');
  }

  #stop(fault?: { error: unknown }): void {
    this.#stopped = true;
    this.#fault ??= fault;
    // An idle stream would otherwise stay open until its next row.
    if (this.#source instanceof Readable) this.#source.destroy();
    this.#wake?.();
    if (this.#count.open === 0) this.#finish();
  }
}
