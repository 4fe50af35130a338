import type { Operation } from '../../driver/operation.js';
import type { Cursor, Page } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Context } from '../context.js';
import type { Container } from '../routing/container.js';
import { type ExactSum, exactly } from './aggregates.js';
import type { Merger } from './merger.js';
import type { ContainerQuery, FirstPage } from './queries.js';
import { FIRST_PAGE_ROWS, Result } from './result.js';
import { Tql } from './tql.js';

function whatToAsk(container: Container, query: unknown): string | ExactSum {
  container.refuseIfPartitioned('TQL');
  return exactly(container, Tql.render(query, container.layout));
}

/** The request for a query's first page, if its container is known and one plain request will do. */
export function smallQuery(container: Container | undefined, query: unknown): ContainerQuery | undefined {
  if (container === undefined || container.hasBlobs) return undefined;
  const text = whatToAsk(container, query);
  return typeof text === 'string'
    ? { container, query: { text, limit: Infinity, pageRows: FIRST_PAGE_ROWS } }
    : undefined;
}

/** The result of a user's TQL. Until its first page has come, it can start again with a newer schema. */
export class QueryCursor implements Cursor<Row> {
  readonly #context: Context;
  readonly #queries: Merger<ContainerQuery, FirstPage>;
  readonly #name: string;
  readonly #query: unknown;
  #result: Result | undefined = undefined;
  #isSummed = false;

  constructor(context: Context, queries: Merger<ContainerQuery, FirstPage>, name: string, query: unknown) {
    this.#context = context;
    this.#queries = queries;
    this.#name = name;
    this.#query = query;
  }

  get finished(): boolean {
    return this.#result?.finished ?? this.#isSummed;
  }

  next(operation: Operation): Promise<Page<Row>> {
    if (this.#result?.isOpen) return this.#result.next(operation);
    return this.#context.catalog.use(this.#name, operation, (container) => {
      const asked = whatToAsk(container, this.#query);
      if (typeof asked !== 'string') return this.#sum(operation, container, asked);
      this.#result = new Result(this.#queries, container, asked, Infinity);
      return this.#result.open(operation);
    });
  }

  async close(operation: Operation): Promise<void> {
    await this.#result?.close(operation);
  }

  async #sum(operation: Operation, container: Container, sum: ExactSum): Promise<Row[]> {
    const { catalog, router } = this.#context;
    this.#result = undefined;
    const rows = await catalog.send(operation, container, (connection) => {
      const id = router.nextId();
      return connection.request(id, sum.request(id), (reply) => sum.read(reply, catalog.mode), operation);
    });
    this.#isSummed = true;
    return rows;
  }
}
