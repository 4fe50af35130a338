import { addAbortListener } from 'node:events';
import type { Calls } from '../driver/calls.js';
import type { Operation } from '../driver/operation.js';
import { LOOK_UP_KEYS, type LookUpOptions } from './read-options.js';

/** Tidying up after a reader is a courtesy to the server, which must not hold up `close()` for long. */
const CLOSE_OPTIONS = { timeoutMs: 2000 };
const FETCH = { keys: LOOK_UP_KEYS };

/** Rows that arrive page by page, to be read once. Nothing is asked of the server until the first is wanted. */
export interface RowStream<Row> extends AsyncIterable<Row> {
  /** The same rows as arrays, which is faster. No array is empty. */
  pages(): AsyncIterable<Row[]>;
  /** All the rows that are left. */
  toArray(): Promise<Row[]>;
}

/** The rows of one reply. A large one gives them in slices, each decoded when it is wanted. */
export type Page<Row> = Row[] | Generator<Row[]>;

/** A store's place in one result. Its methods are called one at a time. */
export interface Cursor<Row> {
  /** There is no page left, and nothing to close. */
  readonly finished: boolean;
  /** The next page, which may be empty. */
  next(call: Operation): Promise<Page<Row>>;
  /** Frees what the server holds, after a failure or when the reader leaves early. A failure here is ignored. */
  close(call: Operation): Promise<void>;
}

export function slicesOf<Row>(page: Page<Row>): Iterable<Row[]> {
  return Array.isArray(page) ? [page] : page;
}

/** Adds to `rows`, or gives the page's own array if that saves a copy. */
function append<Row>(rows: Row[], page: Page<Row>): Row[] {
  if (rows.length === 0 && Array.isArray(page)) return page;
  for (const slice of slicesOf(page)) for (const row of slice) rows.push(row);
  return rows;
}

export function rowsOf<Row>(pages: readonly Page<Row>[]): Row[] {
  return pages.reduce<Row[]>(append, []);
}

/** Fetches a cursor's pages, one ahead of the reader. Each is a call with its own deadline. */
class Pager<Row> {
  readonly signal: AbortSignal | undefined;
  /** The reader has had the last page, has left, or has been told of a failure. */
  isOver = false;
  readonly #calls: Calls;
  readonly #method: string;
  readonly #table: string | undefined;
  readonly #options: LookUpOptions | undefined;
  readonly #cursor: Cursor<Row>;
  #ahead: Promise<Page<Row>> | undefined = undefined;
  /** The cursor's own work, which may outlast the call that it was for. */
  #working: Promise<unknown> | undefined = undefined;
  #abortListener: Disposable | undefined = undefined;

  constructor(
    calls: Calls,
    method: string,
    table: string | undefined,
    options: LookUpOptions | undefined,
    cursor: Cursor<Row>,
  ) {
    this.#calls = calls;
    this.#method = method;
    this.#table = table;
    this.#options = options && { signal: options.signal, timeoutMs: options.timeoutMs, priority: options.priority };
    this.signal = options?.signal;
    this.#cursor = cursor;
  }

  next(): Promise<Page<Row>> {
    return this.#ahead ?? this.#fetch();
  }

  /** To be called when the page that `next` promised has come. */
  advance(): void {
    if (this.#cursor.finished) return this.close();
    this.#ahead = this.#fetch();
    // It may fail long before the reader asks for it.
    this.#ahead.catch(() => {});
    // A reader who has aborted may never come back.
    if (this.signal) this.#abortListener ??= addAbortListener(this.signal, () => this.#tidy());
  }

  close(): void {
    this.isOver = true;
    this.#abortListener?.[Symbol.dispose]();
    this.#tidy();
  }

  #fetch(): Promise<Page<Row>> {
    const work = (call: Operation): Promise<Page<Row>> => (this.#working = this.#cursor.next(call));
    return this.#calls.run(this.#method, this.#table, this.#options, work, FETCH);
  }

  /** Not awaited, so leaving a loop is instant; as an accepted call, it is finished before the client closes. */
  #tidy(): void {
    const [cursor, working] = [this.#cursor, this.#working];
    if (working === undefined || cursor.finished) return;
    this.#working = undefined;
    const close = async (call: Operation): Promise<void> => {
      await working.catch(() => {});
      if (!cursor.finished) await cursor.close(call).catch(() => {});
    };
    this.#calls.run(`${this.#method}.close`, this.#table, CLOSE_OPTIONS, close).catch(() => {});
  }
}

async function* readPages<Row>(pager: Pager<Row>): AsyncGenerator<Row[], undefined> {
  try {
    while (!pager.isOver) {
      const page = await pager.next();
      pager.advance();
      for (const rows of slicesOf(page)) {
        if (rows.length > 0) yield rows;
        pager.signal?.throwIfAborted();
      }
    }
  } finally {
    pager.close();
  }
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

/** The rows of a cursor, in whichever of the three ways they are asked for. */
export class PagedStream<Row> implements RowStream<Row> {
  readonly #pager: Pager<Row>;
  #pages: AsyncGenerator<Row[], undefined> | undefined = undefined;
  #rows: RowIterator<Row> | undefined = undefined;
  #all: Promise<Row[]> | undefined = undefined;

  /** `open` runs now, to capture the arguments. What it throws reaches the reader at the first read. */
  constructor(
    calls: Calls,
    method: string,
    table: string | undefined,
    options: LookUpOptions | undefined,
    open: () => Cursor<Row>,
  ) {
    let cursor: Cursor<Row>;
    try {
      cursor = open();
    } catch (error) {
      cursor = { finished: true, next: () => Promise.reject(error), close: async () => {} };
    }
    this.#pager = new Pager(calls, method, table, options, cursor);
  }

  pages(): AsyncGenerator<Row[], undefined> {
    return (this.#pages ??= this.#all === undefined ? readPages(this.#pager) : noPages());
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<Row> {
    return (this.#rows ??= new RowIterator(this.pages(), this.#pager.signal));
  }

  toArray(): Promise<Row[]> {
    // Thousands of small queries at once feel the cost of a generator each.
    return this.#pages === undefined && this.#all === undefined ? (this.#all = readAll(this.#pager)) : collect(this);
  }
}

async function readAll<Row>(pager: Pager<Row>): Promise<Row[]> {
  let rows: Row[] = [];
  try {
    while (!pager.isOver) {
      const page = await pager.next();
      pager.advance();
      rows = append(rows, page);
    }
    return rows;
  } finally {
    pager.close();
  }
}

async function* noPages(): AsyncGenerator<never, undefined> {}

async function collect<Row>(stream: AsyncIterable<Row>): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const row of stream) rows.push(row);
  return rows;
}

/** A stream of one page, which is fetched when it is first wanted. */
export function streamOf<Row>(fetch: () => Promise<Row[]>): RowStream<Row> {
  const pages = (async function* () {
    const rows = await fetch();
    if (rows.length > 0) yield rows;
    return undefined;
  })();
  const rows = new RowIterator(pages, undefined);
  return { pages: () => pages, [Symbol.asyncIterator]: () => rows, toArray: () => collect(rows) };
}
