import { type CallOptions, checkOptions, isRecord } from '../base/options.js';
import type { Call } from '../driver/call.js';
import type { CallKind, Calls } from '../driver/calls.js';
import { Driver } from '../driver/driver.js';
import { checkName, copyKeys, LOOK_UP_KEYS, type LookUpOptions } from '../rows/read-options.js';
import { snapshot, type Tally } from '../rows/snapshot.js';
import { PagedStream, type RowStream } from '../rows/stream.js';
import type { Row } from '../rows/types.js';
import { Writes } from '../rows/writes.js';
import { alter, create, drop } from './admin/calls.js';
import { checkChanges } from './admin/changes.js';
import { checkTable } from './admin/definition.js';
import { describe } from './admin/description.js';
import type { Connection } from './connection/connection.js';
import { listTables } from './messages/catalog.js';
import { TableCursor } from './read/cursor.js';
import { getMany, getManyBytes } from './read/get-many.js';
import { LookUp } from './read/look-up.js';
import { readRequest, SCAN_KEYS, SEARCH_KEYS } from './read/request.js';
import { count, search } from './read/search.js';
import type { Servers } from './routing/servers.js';
import { findServers } from './routing/start-up.js';
import type { Table, Tablet } from './routing/table.js';
import { Tables } from './routing/tables.js';
import type { SearchOptions, TableChanges, TableDefinition, TableDescription, WriteOptions } from './types.js';
import { type WriteMethod, type WriteOp, writeOp } from './write/operations.js';
import { Writer } from './write/writer.js';

const PLAIN: CallKind = {};
const LOOK_UP: CallKind = { keys: LOOK_UP_KEYS };
const SEARCH: CallKind = { keys: SEARCH_KEYS };
const DROP: CallKind = { keys: ['ifExists'] };
const IF_EXISTS = { ifExists: { kind: 'boolean', default: false, help: 'Succeed if it is not there' } } as const;

/** About what a read takes in memory while it waits, beside its arguments. It counts against `maxQueuedBytes`. */
const GET_BYTES = 1000;
const SEARCH_BYTES = 6000;

/** `signal` and `timeoutMs` may also stand among the keys of a definition. */
function optionsIn(definition: CallOptions | undefined): CallOptions {
  return { signal: definition?.signal, timeoutMs: definition?.timeoutMs };
}

/** The calls of `Kudu`, which documents them. A row's type `R` is the user's word for what the table holds. */
export class KuduClient extends Driver<Connection> {
  readonly #servers: Servers;
  readonly #calls: Calls;
  readonly #tables: Tables;
  readonly #writes: Writes<Table, Tablet, WriteOp>;

  constructor(servers: Servers) {
    super(servers.executor);
    this.#servers = servers;
    this.#calls = servers.executor.calls;
    this.#tables = new Tables(servers);
    this.#writes = new Writes(this.#calls, this.#tables.schemas, new Writer(this.#tables));
  }

  override async start(): Promise<void> {
    await super.start();
    await findServers(this.#servers);
  }

  override async close(options?: { timeoutMs?: number }): Promise<void> {
    await super.close(options);
    this.#tables.stop();
  }

  protected override reconfigured(keys: readonly string[]): void {
    if (!keys.includes('masters') || this.#calls.closed) return;
    this.#servers.useNewMasters();
    // They may be those of another cluster.
    this.#tables.forgetAll();
  }

  get<R>(table: string, key: unknown, options?: LookUpOptions): Promise<R | undefined> {
    const tally = { bytes: GET_BYTES };
    let copy: unknown;
    try {
      checkName(table);
      copy = snapshot(key, tally);
    } catch (error) {
      return this.#calls.reject('get', undefined, error);
    }
    const call = this.#calls.start<Row | undefined>('get', table, tally.bytes, options, LOOK_UP);
    if (!call.done) new LookUp(this.#tables, call, table, copy, call).start();
    return call.promise as Promise<R | undefined>;
  }

  getMany<R>(table: string, keys: unknown, options?: LookUpOptions): Promise<(R | undefined)[]> {
    const copy = (tally: Tally): unknown[] => {
      const copies = copyKeys(keys, tally);
      tally.bytes += getManyBytes(copies.length);
      return copies;
    };
    return this.#read('getMany', table, options, LOOK_UP, copy, getMany) as Promise<(R | undefined)[]>;
  }

  count(table: string, where: unknown, options?: LookUpOptions): Promise<number> {
    return this.#read('count', table, options, LOOK_UP, (tally) => snapshot(where, tally), count);
  }

  search<R>(table: string, where: unknown, options?: SearchOptions): Promise<R[]> {
    const copy = (tally: Tally) => readRequest(where, options, SEARCH_KEYS, tally);
    return this.#read('search', table, options, SEARCH, copy, search) as Promise<R[]>;
  }

  scan<R>(table: string, options: SearchOptions & { where?: unknown } = {}): RowStream<R> {
    const stream = new PagedStream(this.#calls, 'scan', table, options, () => {
      checkName(table);
      // A `where` that is given as undefined is an error, never a wildcard.
      const where = isRecord(options) && 'where' in options ? options.where : {};
      return new TableCursor(this.#tables, table, readRequest(where, options, SCAN_KEYS));
    });
    return stream as RowStream<R>;
  }

  insert(table: string, rows: unknown, options?: WriteOptions): Promise<void> {
    return this.#write('insert', table, rows, options);
  }

  upsert(table: string, rows: unknown, options?: WriteOptions): Promise<void> {
    return this.#write('upsert', table, rows, options);
  }

  update(table: string, rows: unknown, options?: WriteOptions): Promise<void> {
    return this.#write('update', table, rows, options);
  }

  delete(table: string, keys: unknown, options?: WriteOptions): Promise<void> {
    return this.#write('delete', table, keys, options);
  }

  createTable(name: string, definition: TableDefinition & CallOptions, options = optionsIn(definition)): Promise<void> {
    return this.#run('createTable', name, options, PLAIN, (call) => {
      const table = checkTable(name, definition);
      return create(this.#tables, call, table, table.ifNotExists);
    });
  }

  alterTable(name: string, changes: TableChanges & CallOptions, options = optionsIn(changes)): Promise<void> {
    return this.#run('alterTable', name, options, PLAIN, (call) =>
      alter(this.#tables, call, name, checkChanges(name, changes)),
    );
  }

  dropTable(name: string, options: CallOptions & { ifExists?: boolean } = {}): Promise<void> {
    return this.#run('dropTable', name, options, DROP, (call) => {
      const { ifExists } = checkOptions<{ ifExists: boolean }>('dropTable', IF_EXISTS, { ifExists: options.ifExists });
      return drop(this.#tables, call, name, ifExists);
    });
  }

  listTables(options?: CallOptions): Promise<string[]> {
    return this.#calls.run('listTables', undefined, options, async (call) =>
      (await this.#servers.askMaster(call, listTables())).sort(),
    );
  }

  describeTable(name: string, options?: CallOptions): Promise<TableDescription> {
    return this.#run('describeTable', name, options, PLAIN, async (call) =>
      describe(await this.#tables.latest(name, call), this.#servers.settings.int64),
    );
  }

  #run<R>(
    method: string,
    table: string,
    options: CallOptions | undefined,
    kind: CallKind,
    work: (call: Call<R>) => Promise<R>,
  ): Promise<R> {
    const checkedWork = (call: Call<R>): Promise<R> => {
      checkName(table);
      return work(call);
    };
    return this.#calls.run<R>(method, table, options, checkedWork, kind);
  }

  /** Copies a read's arguments, and accepts it if there is room for them. */
  #read<Copy, R>(
    method: string,
    table: string,
    options: LookUpOptions | undefined,
    kind: CallKind,
    copy: (tally: Tally) => Copy,
    read: (tables: Tables, call: Call<R>, table: string, copy: Copy) => Promise<R>,
  ): Promise<R> {
    const tally = { bytes: SEARCH_BYTES };
    let copied: Copy;
    try {
      checkName(table);
      copied = copy(tally);
    } catch (error) {
      // As a call of its own, so that a signal that has aborted counts as that.
      return this.#run<R>(method, table, options, kind, () => Promise.reject(error));
    }
    const call = this.#calls.start<R>(method, table, tally.bytes, options, kind);
    if (!call.done) read(this.#tables, call, table, copied).then(call.resolve.bind(call), call.reject.bind(call));
    return call.promise;
  }

  #write(method: WriteMethod, table: string, rows: unknown, options?: WriteOptions): Promise<void> {
    try {
      checkName(table);
      return this.#writes.write(method, table, writeOp(method, options), rows, options);
    } catch (error) {
      return this.#calls.reject(method, undefined, error);
    }
  }
}
