import type { Operation } from '../../driver/operation.js';
import type { ReadOptions } from '../../rows/read-options.js';
import { type Cursor, type Page, rowsOf, slicesOf } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Context } from '../context.js';
import type { Container } from '../routing/container.js';
import { type ExactSum, exactly } from './aggregates.js';
import { picker, rowTest } from './conditions.js';
import { LookUps } from './look-ups.js';
import { Merger } from './merger.js';
import { type ContainerQuery, type FirstPage, tqlQueries } from './queries.js';
import { Result } from './result.js';
import { type Criteria, checkSearch, Search, startsAfterText } from './search.js';
import { countRows, isArrayAt, selectRows } from './sql-search.js';
import { Tql } from './tql.js';

const CLOSE_TIMEOUT_MS = 2000;

/** The reads outside transactions. Until a caller has seen a row, a changed schema simply starts its read again. */
export class Reads {
  readonly #context: Context;
  readonly #lookUps: LookUps;
  readonly #queries: Merger<ContainerQuery, FirstPage>;

  constructor(context: Context) {
    this.#context = context;
    this.#lookUps = new LookUps(context);
    this.#queries = new Merger(tqlQueries(context));
  }

  readonly get = (operation: Operation, name: string, key: unknown): Promise<Row | undefined> =>
    this.#context.catalog.schemas.use(name, operation, (container) =>
      this.#lookUps.get(operation, container, container.layout.key(key)),
    );

  readonly getMany = (operation: Operation, name: string, keys: readonly unknown[]): Promise<(Row | undefined)[]> =>
    this.#context.catalog.schemas.use(name, operation, (container) => {
      const checked = keys.map((key) => container.layout.key(key));
      return this.#lookUps.getMany(operation, container, checked);
    });

  search(operation: Operation, name: string, where: unknown, options: ReadOptions): Promise<Row[]> {
    return this.#context.catalog.schemas.use(name, operation, async (container) => {
      const criteria = checkSearch(container.layout, where, options);
      const testsArray = criteria.conditions.some(({ index }) => isArrayAt(container, index));
      if (container.isPartitioned || (startsAfterText(container.layout, criteria) && !testsArray)) {
        return this.#searchBySql(operation, container, criteria);
      }
      const pages: Row[][] = [];
      await this.#find(operation, container, new Search(container.layout, criteria), (rows) => pages.push(rows));
      return rowsOf(pages);
    });
  }

  count(operation: Operation, name: string, where: unknown): Promise<number> {
    return this.#context.catalog.schemas.use(name, operation, async (container) => {
      const criteria = checkSearch(container.layout, where, {});
      if (container.isPartitioned) return countRows(this.#context.sqlPort, operation, container, criteria.conditions);
      const search = new Search(container.layout, criteria);
      let count = 0;
      if (search.filters) await this.#find(operation, container, search, (rows) => (count += rows.length));
      else {
        for (const clause of search.clauses) {
          const page = await new Result(this.#queries, container, `select count(*)${clause}`, Infinity).open(operation);
          count += Number(rowsOf([page])[0]?.value);
        }
      }
      return count;
    });
  }

  query(name: string, query: unknown): Cursor<Row> {
    return new QueryCursor(this.#context, this.#queries, name, query);
  }

  /** Runs a search's queries in turn, until it has enough rows. */
  async #find(operation: Operation, container: Container, search: Search, take: (rows: Row[]) => void): Promise<void> {
    for (const text of search.texts) {
      if (search.limit() === 0) return;
      const result = new Result(this.#queries, container, text, search.limit());
      let page = await (search.filters ? result.open(operation) : result.openWhole(operation));
      try {
        for (;;) {
          for (const rows of slicesOf(page)) take(search.finish(rows));
          if (result.finished || search.limit() === 0) break;
          page = await result.next(operation);
        }
      } finally {
        const { background } = this.#context.router.executor;
        if (!result.finished) background.run(CLOSE_TIMEOUT_MS, (task) => result.close(task)).catch(() => {});
      }
    }
  }

  async #searchBySql(operation: Operation, container: Container, criteria: Criteria): Promise<Row[]> {
    const [{ sqlPort }, { layout }] = [this.#context, container];
    const indexes = layout.projection(criteria.columns);
    const pick = picker(layout, criteria.columns);
    if (indexes.length > 0 && !indexes.some((index) => isArrayAt(container, index))) {
      return selectRows(sqlPort, operation, container, criteria, criteria.columns && indexes);
    }
    if (container.isPartitioned) return pick(await selectRows(sqlPort, operation, container, criteria));
    // SQL finds the keys, and the rows are read by those. If one has changed in between, the page is read again.
    const keyIndexes = layout.projection(undefined).slice(0, layout.keyCount);
    const tests = criteria.conditions.map((condition) => rowTest(layout, condition));
    const passes = (row: Row | undefined): row is Row => row !== undefined && tests.every((test) => test(row));
    for (;;) {
      const keys = (await selectRows(sqlPort, operation, container, criteria, keyIndexes)).map((row) =>
        layout.key(row),
      );
      const rows = (await this.#lookUps.getMany(operation, container, keys)).filter(passes);
      if (rows.length === keys.length || keys.length < criteria.limit) return pick(rows);
    }
  }
}

/** The result of a user's TQL. */
class QueryCursor implements Cursor<Row> {
  readonly #context: Context;
  readonly #queries: Merger<ContainerQuery, FirstPage>;
  readonly #name: string;
  readonly #query: unknown;
  #result: Result | undefined = undefined;
  #hasBegun = false;

  constructor(context: Context, queries: Merger<ContainerQuery, FirstPage>, name: string, query: unknown) {
    this.#context = context;
    this.#queries = queries;
    this.#name = name;
    this.#query = query;
  }

  get finished(): boolean {
    return this.#hasBegun && (this.#result?.finished ?? true);
  }

  next(operation: Operation): Promise<Page<Row>> {
    if (this.#hasBegun) return (this.#result as Result).next(operation);
    const first = this.#context.catalog.schemas.use(this.#name, operation, (container) =>
      this.#open(operation, container),
    );
    return first.then((page) => {
      this.#hasBegun = true;
      return page;
    });
  }

  async close(operation: Operation): Promise<void> {
    await this.#result?.close(operation);
  }

  #open(operation: Operation, container: Container): Promise<Page<Row>> {
    container.refuseIfPartitioned('TQL');
    const text = exactly(container, Tql.render(this.#query, container.layout));
    this.#result = typeof text === 'string' ? new Result(this.#queries, container, text, Infinity) : undefined;
    return this.#result?.open(operation) ?? this.#sum(operation, container, text as ExactSum);
  }

  #sum(operation: Operation, container: Container, sum: ExactSum): Promise<Row[]> {
    const { catalog, router } = this.#context;
    return catalog.send(operation, container, (connection) => {
      const id = router.nextId();
      return connection.request(id, sum.request(id), (reply) => sum.read(reply, catalog.mode), operation);
    });
  }
}
