import { MillpondError } from '../base/errors.js';
import { type CallOptions, checkCallOptions } from '../base/options.js';
import { kindOf } from '../base/text.js';
import type { Call } from '../driver/call.js';
import type { CallKind, Calls } from '../driver/calls.js';
import { Driver } from '../driver/driver.js';
import { isFields } from '../rows/fields.js';
import {
  checkReadOptions,
  copyKeys,
  LOOK_UP_KEYS,
  type LookUpOptions,
  READ_KEYS,
  type ReadOptions,
} from '../rows/read-options.js';
import { snapshot, type Tally } from '../rows/snapshot.js';
import { type Cursor, PagedStream, type RowStream } from '../rows/stream.js';
import { Writes } from '../rows/writes.js';
import type { Connection } from './connection/connection.js';
import type { Context } from './context.js';
import { checkContainer } from './definition.js';
import type { GridDBSettings } from './options.js';
import { Reads } from './read/reads.js';
import { Sql } from './read/sql.js';
import { Catalog } from './routing/catalog.js';
import type { Container } from './routing/container.js';
import { Router } from './routing/router.js';
import { SqlPort } from './routing/sql-port.js';
import type { ContainerDescription, GridDB } from './types.js';
import { foldName, parseName } from './wire/names.js';
import { withPartitionedTables } from './write/partitioned.js';
import { Sessions } from './write/sessions.js';
import { Transaction } from './write/transaction.js';
import { TransactionCalls } from './write/transaction-calls.js';
import { type Op, writeStore } from './write/writer.js';

const LOOK_UP: CallKind = { keys: LOOK_UP_KEYS };
const SEARCH: CallKind = { keys: READ_KEYS };
/** What a waiting `get` keeps alive beside its key. */
const GET_BYTES = 1024;

/** The calls of `GridDB`, which documents them. The types of rows are the user's word, and are not checked. */
export class GridDBClient<Containers> extends Driver<Connection> implements GridDB<Containers> {
  readonly #context: Context;
  readonly #calls: Calls;
  readonly #reads: Reads;
  readonly #writes: Writes<Container, Container, Op>;

  constructor(settings: GridDBSettings) {
    const router = new Router(settings);
    super(router.executor);
    const sqlPort = new SqlPort(router, settings.int64);
    const catalog = new Catalog(router, sqlPort, settings.int64);
    const context = { router, catalog, sqlPort, sessions: new Sessions(router) };
    this.#context = context;
    this.#calls = router.executor.calls;
    this.#reads = new Reads(context);
    this.#writes = new Writes(this.#calls, catalog.schemas, withPartitionedTables(context, writeStore(context)));
  }

  override close(options?: { timeoutMs?: number }): Promise<void> {
    const closed = super.close(options);
    if (this.#calls.closed) this.#context.sqlPort.releaseIdle();
    return closed;
  }

  override async start(): Promise<void> {
    await super.start();
    await this.#calls.run('start', undefined, undefined, (call) => this.#context.router.refresh(call));
    // Now for the nodes that the master named.
    await super.start();
  }

  protected override reconfigured(keys: readonly string[]): void {
    if (keys.includes('nodes') || keys.includes('addressMap')) this.#context.router.reconfigured();
  }

  async createContainer(name: string, given: unknown, options?: CallOptions): Promise<void> {
    parseName(name);
    if (options !== undefined) checkCallOptions(options, []);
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
    const parts = Object.entries(rows).map(([name, own]) => ({ label: name, table: foldName(name), rows: own }));
    await this.#writes.writeAcross('putMany', 'put', parts, options);
  }

  remove<Existed>(name: string, keys: unknown, options?: CallOptions): Promise<Existed> {
    return this.#write('remove', name, keys, options);
  }

  get<Found>(name: string, key: unknown, options?: LookUpOptions): Promise<Found> {
    return this.#lookUp('get', name, key, options, snapshot, this.#reads.get);
  }

  getMany<Found>(name: string, keys: unknown, options?: LookUpOptions): Promise<Found> {
    return this.#lookUp('getMany', name, keys, options, copyKeys, this.#reads.getMany);
  }

  search<Found>(name: string, where: unknown, options: ReadOptions = {}): Promise<Found> {
    const work = (folded: string, call: Call): Promise<unknown> =>
      this.#reads.search(call, folded, snapshot(where), checkReadOptions(options));
    return this.#run('search', name, options, work, SEARCH) as Promise<Found>;
  }

  count(name: string, where: unknown = {}, options?: LookUpOptions): Promise<number> {
    return this.#run(
      'count',
      name,
      options,
      (folded, call) => this.#reads.count(call, folded, snapshot(where)),
      LOOK_UP,
    );
  }

  query<Result>(name: string, query: unknown, options?: LookUpOptions): RowStream<Result> {
    return this.#stream('query', String(name), options, () => this.#reads.query(foldName(name), query));
  }

  queryMany<Results>(names: unknown, query: unknown, options?: LookUpOptions): Promise<Results> {
    const work = (call: Call): Promise<unknown> => {
      if (!Array.isArray(names))
        throw new MillpondError('INVALID_VALUE', `queryMany takes a list of names, not ${kindOf(names)}`);
      return this.#reads.queryMany(call, Array.from(names, foldName), query);
    };
    return this.#calls.run('queryMany', undefined, options, work, LOOK_UP) as Promise<Results>;
  }

  sql<Result>(statement: unknown, options?: LookUpOptions): RowStream<Result> {
    return this.#stream('sql', undefined, options, () => this.#context.sqlPort.stream(Sql.statementOf(statement)));
  }

  execute(statement: unknown, options?: CallOptions): Promise<number> {
    return this.#calls.run('execute', undefined, options, (call) => {
      call.ordered = true;
      return this.#context.sqlPort.update(call, Sql.statementOf(statement));
    });
  }

  async transaction<Result>(name: string, work: (tx: never) => unknown, options?: CallOptions): Promise<Result> {
    if (typeof work !== 'function')
      throw new MillpondError('INVALID_OPTION', `transaction takes a function, not ${kindOf(work)}`);
    const folded = foldName(name);
    const call = this.#calls.start<Result>('transaction', folded, 0, options);
    if (call.done) return call.promise;
    const run = (transaction: Transaction): unknown =>
      work(new TransactionCalls(transaction, this.#context.catalog.mode) as never);
    void Transaction.run(this.#context, folded, call, run, this.#writes.drained(folded, call));
    return call.promise;
  }

  /** A call that holds its keys against `maxQueuedBytes` until it ends. */
  #lookUp<Keys, Found>(
    method: string,
    name: string,
    given: unknown,
    options: LookUpOptions | undefined,
    copy: (given: unknown, tally: Tally) => Keys,
    read: (call: Call, name: string, keys: Keys) => Promise<unknown>,
  ): Promise<Found> {
    try {
      const tally = { bytes: GET_BYTES };
      const [folded, keys] = [foldName(name), copy(given, tally)];
      const call = this.#calls.start(method, folded, tally.bytes, options, LOOK_UP);
      if (!call.done) read(call, folded, keys).then(call.resolve.bind(call), call.reject.bind(call));
      return call.promise as Promise<Found>;
    } catch (error) {
      return this.#calls.reject(method, undefined, error);
    }
  }

  #stream<Result>(
    method: string,
    table: string | undefined,
    options: LookUpOptions | undefined,
    open: () => Cursor<unknown>,
  ): RowStream<Result> {
    return new PagedStream(this.#calls, method, table, options, () => {
      if (options !== undefined) checkCallOptions(options, LOOK_UP_KEYS);
      return open() as Cursor<Result>;
    });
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
    work: (folded: string, call: Call) => Promise<R>,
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
