import type { CallOptions } from '../base/options.js';
import type { Calls } from '../driver/calls.js';
import type { Operation } from '../driver/operation.js';

/** Tidying up after a reader is a courtesy to the server, which must not hold up `close()` for long. */
const CLOSE_TIMEOUT_MS = 2000;

/** Rows that arrive page by page, to be read once. Nothing is asked of the server until the first is wanted. */
export interface RowStream<Row> extends AsyncIterable<Row> {
  /** The same rows as arrays, which is faster. No array is empty. */
  pages(): AsyncIterable<Row[]>;
}

/** A store's place in one result. Its methods are called one at a time. */
export interface Cursor<Row> {
  /** There is no page left, and nothing to close. */
  readonly finished: boolean;
  /** The next page, which may be empty. */
  next(call: Operation): Promise<Row[]>;
  /** Frees what the server holds, after a failure or when the reader leaves early. A failure here is ignored. */
  close(call: Operation): Promise<void>;
}

/** In every result `value` comes first: V8 then knows the shape, and does not look for a `then` on it. */
const END: IteratorReturnResult<undefined> = { value: undefined, done: true };

/** Yields rows from a page without the cost of a generator. */
class RowIterator<Row> implements AsyncIterableIterator<Row> {
  readonly #pages: AsyncGenerator<Row[], undefined>;
  readonly #signal: AbortSignal | undefined;
  #page: Row[] = [];
  #at = 0;
  #turning: Promise<boolean> | undefined;

  constructor(pages: AsyncGenerator<Row[], undefined>, signal: AbortSignal | undefined) {
    this.#pages = pages;
    this.#signal = signal;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<Row, undefined>> {
    if (this.#at < this.#page.length && !this.#signal?.aborted) {
      return Promise.resolve({ value: this.#page[this.#at++] as Row, done: false });
    }
    return (this.#turning ??= this.#turn()).then((more) => (more ? this.next() : END));
  }

  async return(): Promise<IteratorResult<Row, undefined>> {
    this.#page = [];
    await this.#pages.return(undefined);
    return END;
  }

  async #turn(): Promise<boolean> {
    this.#page = [];
    this.#at = 0;
    try {
      const { done, value } = await this.#pages.next();
      this.#page = value ?? [];
      return !done;
    } finally {
      this.#turning = undefined;
    }
  }
}

/** A stream whose every page is a call with its own deadline. One page is fetched ahead of the reader. */
export class PagedStream<Row> implements RowStream<Row> {
  readonly #pages: AsyncGenerator<Row[], undefined>;
  readonly #signal: AbortSignal | undefined;
  #rows: RowIterator<Row> | undefined;

  /** `open` runs now, to capture the arguments. What it throws reaches the reader at the first read. */
  constructor(calls: Calls, method: string, table: string, options: CallOptions | undefined, open: () => Cursor<Row>) {
    const own = { signal: options?.signal, timeoutMs: options?.timeoutMs };
    let cursor: Cursor<Row>;
    try {
      cursor = open();
    } catch (error) {
      cursor = { finished: true, next: () => Promise.reject(error), close: async () => {} };
    }
    this.#signal = own.signal;
    this.#pages = readPages(calls, method, table, own, cursor);
  }

  pages(): AsyncIterable<Row[]> {
    return this.#pages;
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<Row> {
    return (this.#rows ??= new RowIterator(this.#pages, this.#signal));
  }
}

async function* readPages<Row>(
  calls: Calls,
  method: string,
  table: string,
  options: CallOptions,
  cursor: Cursor<Row>,
): AsyncGenerator<Row[], undefined> {
  /** The cursor's own work, which may outlast the call that it was for. */
  let working: Promise<unknown> | undefined;
  const fetch = (): Promise<Row[]> => {
    const page = calls.run<Row[]>(method, table, options, (call) => (working = cursor.next(call)));
    // A page fetched ahead may fail long before the reader asks for it.
    page.catch(() => {});
    return page;
  };
  try {
    for (let ahead: Promise<Row[]> | undefined = fetch(); ahead !== undefined; ) {
      const page: Row[] = await ahead;
      ahead = cursor.finished ? undefined : fetch();
      if (page.length > 0) yield page;
      options.signal?.throwIfAborted();
    }
  } finally {
    if (working !== undefined && !cursor.finished) {
      const close = async (call: Operation): Promise<void> => {
        await working?.catch(() => {});
        if (!cursor.finished) await cursor.close(call).catch(() => {});
      };
      // Not awaited, so leaving a loop is instant; as an accepted call, it is finished before the client closes.
      calls.run(`${method}.close`, table, { timeoutMs: CLOSE_TIMEOUT_MS }, close).catch(() => {});
    }
  }
}
