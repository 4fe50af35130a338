import { MillpondError } from '../base/errors.js';
import type { CallOptions } from '../base/options.js';
import { kindOf } from '../base/text.js';
import { Driver } from '../driver/driver.js';
import type { CallKind, Calls } from '../driver/calls.js';
import type { Operation } from '../driver/operation.js';
import { isFields } from '../rows/layout.js';
import { checkReadOptions, LOOK_UP_KEYS, READ_KEYS, type ReadOptions } from '../rows/read-options.js';
import { snapshot } from '../rows/snapshot.js';
import { PagedStream, type RowStream } from '../rows/stream.js';
import type { Row } from '../rows/types.js';
import { Writes } from '../rows/writes.js';
import { Catalog } from './routing/catalog.js';
import type { Connection } from './connection/connection.js';
import type { Container } from './routing/container.js';
import { queryCursor, Result } from './read/result.js';
import { checkContainer } from './definition.js';
import { lookUp } from './read/look-up.js';
import { foldName, parseName } from './wire/names.js';
import type { GridDBSettings } from './options.js';
import type { Context } from './context.js';
import { Router } from './routing/router.js';
import { planSearch } from './read/search.js';
import { Sessions } from './write/sessions.js';
import { Transaction } from './write/transaction.js';
import { TransactionCalls } from './write/transaction-calls.js';
import type { ContainerDescription } from './types.js';
import { type Op, writeStore } from './write/writer.js';

const LOOK_UP = { keys: LOOK_UP_KEYS };
const SEARCH = { keys: READ_KEYS };
const QUERY_KEYS = ['signal', 'timeoutMs'];

/** The calls of `GridDB`, which documents them. */
export class GridDBClient extends Driver<Connection> {
  readonly #context: Context;
  readonly #calls: Calls;
  readonly #writes: Writes<Container, Container, Op>;

  constructor(settings: GridDBSettings) {
    const router = new Router(settings);
    super(router.executor);
    const catalog = new Catalog(router, settings.int64);
    this.#context = { router, catalog, sessions: new Sessions(router) };
    this.#calls = router.executor.calls;
    this.#writes = new Writes(this.#calls, catalog.schemas, writeStore(this.#context));
  }

  override async start(): Promise<void> {
    await super.start();
    await this.#calls.run('start', undefined, undefined, (call) => this.#context.router.refresh(call));
    // Now for the nodes that the master named.
    await super.start();
  }

  async createContainer(name: string, given: unknown, options?: CallOptions): Promise<void> {
    parseName(name);
    const definition = checkContainer(name, given);
    const { signal, timeoutMs } = definition;
    await this.#calls.run('createContainer', name, { signal, timeoutMs, ...options }, (call) =>
      this.#context.catalog.create(name, definition, call),
    );
  }

  dropContainer(name: string, options?: CallOptions): Promise<void> {
    return this.#run('dropContainer', name, options, (folded, call) => this.#context.catalog.drop(folded, call));
  }

  listContainers(options?: CallOptions): Promise<string[]> {
    return this.#calls.run('listContainers', undefined, options, (call) => this.#context.catalog.list(call));
  }

  describeContainer(name: string, options?: CallOptions): Promise<ContainerDescription> {
    return this.#run('describeContainer', name, options, async (folded, call) => {
      const { description } = await this.#context.catalog.schemas.fresh(folded, call);
      const { type, columns, keyCount } = description;
      return {
        name: description.name,
        type,
        columns: Object.fromEntries(columns.map(({ name, ...definition }) => [name, definition])),
        primaryKey: columns.slice(0, keyCount).map((column) => column.name),
      };
    });
  }

  put(name: string, rows: unknown, options?: CallOptions): Promise<void> {
    return this.#write('put', name, rows, options);
  }

  async putMany(rows: unknown, options?: CallOptions): Promise<void> {
    if (!isFields(rows)) {
      throw new MillpondError(
        'INVALID_VALUE',
        `putMany takes a plain object of rows by container, not ${kindOf(rows)}`,
      );
    }
    const parts = Object.entries(rows).map(([name, own]) => ({
      label: name,
      table: foldName(name),
      rows: Array.isArray(own) ? own : [own],
    }));
    await this.#writes.writeAcross('putMany', 'put', parts, options);
  }

  remove(name: string, keys: unknown, options?: CallOptions): Promise<boolean | undefined> {
    return this.#write('remove', name, keys, options);
  }

  get(name: string, key: unknown, options?: CallOptions): Promise<Row | undefined> {
    return this.#run(
      'get',
      name,
      options,
      (folded, call) => lookUp(this.#context, call, folded, snapshot(key)),
      LOOK_UP,
    );
  }

  search(name: string, where: unknown, options: ReadOptions = {}): Promise<Row[]> {
    return this.#run(
      'search',
      name,
      options,
      async (folded, call) => {
        const checked = checkReadOptions(options);
        const captured = snapshot(where);
        // Nobody has seen the first pages, so a changed schema simply starts it again.
        return this.#context.catalog.schemas.use(folded, call, async (container) => {
          const plan = planSearch(container.layout, captured, checked);
          const pages: Row[][] = [];
          for (const text of plan.texts) {
            if (plan.limit() === 0) break;
            const result = new Result(this.#context, container, text, plan.limit());
            pages.push(plan.finish(await result.openWhole(call, plan.filters)));
            while (!result.finished && plan.limit() > 0) pages.push(plan.finish(await result.next(call)));
          }
          return pages.length === 1 ? (pages[0] as Row[]) : pages.flat();
        });
      },
      SEARCH,
    );
  }

  query(name: string, query: unknown, options: CallOptions = {}): RowStream<Row> {
    return new PagedStream(this.#calls, 'query', String(name), options, () => {
      checkReadOptions(options, QUERY_KEYS);
      return queryCursor(this.#context, foldName(name), query);
    });
  }

  async transaction(name: string, work: (tx: TransactionCalls) => unknown, options?: CallOptions): Promise<unknown> {
    if (typeof work !== 'function')
      throw new MillpondError('INVALID_OPTION', `transaction takes a function, not ${kindOf(work)}`);
    const folded = foldName(name);
    const call = this.#calls.start('transaction', folded, 0, options);
    if (call.done) return call.promise;
    void Transaction.run(this.#context, folded, call, (transaction) =>
      work(new TransactionCalls(transaction, this.#context.catalog.mode)),
    );
    return call.promise;
  }

  #write<R>(op: Op, name: string, given: unknown, options: CallOptions | undefined): Promise<R> {
    try {
      return this.#writes.write(op, foldName(name), op, given, options);
    } catch (error) {
      return this.#calls.reject(op, undefined, error);
    }
  }

  #run<R>(
    method: string,
    name: string,
    options: CallOptions | undefined,
    work: (folded: string, call: Operation) => Promise<R>,
    kind?: CallKind,
  ): Promise<R> {
    try {
      const folded = foldName(name);
      return this.#calls.run(method, folded, options, (call) => work(folded, call), kind);
    } catch (error) {
      return this.#calls.reject(method, undefined, error);
    }
  }
}
