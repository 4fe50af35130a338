import { branchAll } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import type { ReadOptions } from '../../rows/read-options.js';
import { isMisfit } from '../../rows/schemas.js';
import { type Cursor, type Page, rowsOf, slicesOf } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Context } from '../context.js';
import { Fault, faultOf, isStale } from '../messages/errors.js';
import type { Container } from '../routing/container.js';
import { picker, rowTest } from './conditions.js';
import { LookUps } from './look-ups.js';
import { Merger } from './merger.js';
import { type ContainerQuery, type FirstPage, tqlQueries } from './queries.js';
import { QueryCursor, smallQuery } from './query-cursor.js';
import { Result } from './result.js';
import { type Criteria, checkSearch, Search, startsAfterText } from './search.js';
import { countRows, isArrayAt, selectRows } from './sql-search.js';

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
    this.#context.catalog.use(name, operation, (container) =>
      this.#lookUps.get(operation, container, container.layout.key(key)),
    );

  readonly getMany = (operation: Operation, name: string, keys: readonly unknown[]): Promise<(Row | undefined)[]> =>
    this.#context.catalog.use(name, operation, (container) => {
      const checked = keys.map((key) => container.layout.key(key));
      return this.#lookUps.getMany(operation, container, checked);
    });

  search(operation: Operation, name: string, where: unknown, options: ReadOptions): Promise<Row[]> {
    return this.#context.catalog.use(name, operation, async (container) => {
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
    return this.#context.catalog.use(name, operation, async (container) => {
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

  /** Each container's whole result. */
  async queryMany(operation: Operation, names: readonly string[], query: unknown): Promise<Row[][]> {
    const { schemas } = this.#context.catalog;
    try {
      const parts = names.map((name) => smallQuery(schemas.peek(name)?.schema, query));
      if (parts.every((part) => part !== undefined)) {
        const pages = await this.#queries.readAll(operation, parts);
        const results = pages.map(({ rows }) => rowsOf([rows]));
        const longer = [...pages.keys()].filter((at) => pages[at]?.rest !== undefined);
        await branchAll(operation, longer, async (at, one) => {
          results[at] = rowsOf([results[at] as Row[], await this.#drain(one, pages[at]?.rest as Cursor<Row>)]);
        });
        return results;
      }
    } catch (error) {
      if (operation.done || !(isStale(error) || isMisfit(error) || faultOf(error) === Fault.outOfMemory)) throw error;
    }
    // A schema must be read first, or a query needs more than one plain request.
    return branchAll(operation, names, (name, one) => this.#drain(one, this.query(name, query)));
  }

  async #drain(operation: Operation, cursor: Cursor<Row>): Promise<Row[]> {
    const pages: Page<Row>[] = [];
    try {
      while (!cursor.finished) pages.push(await cursor.next(operation));
    } finally {
      this.#tidy(cursor);
    }
    return rowsOf(pages);
  }

  #tidy(cursor: Cursor<Row>): void {
    const { background } = this.#context.router.executor;
    if (!cursor.finished) background.run(CLOSE_TIMEOUT_MS, (task) => cursor.close(task)).catch(() => {});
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
        this.#tidy(result);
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
