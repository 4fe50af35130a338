import type { CallOptions } from '../base/options.js';
import { Driver } from '../driver/driver.js';
import type { Call } from '../driver/call.js';
import type { CallKind, Calls } from '../driver/calls.js';
import { checkName, checkReadOptions, LOOK_UP_KEYS, READ_KEYS, type ReadOptions } from '../rows/read-options.js';
import { snapshot } from '../rows/snapshot.js';
import { PagedStream, type RowStream } from '../rows/stream.js';
import type { Row } from '../rows/types.js';
import { Writes } from '../rows/writes.js';
import { create, drop } from './admin.js';
import { OPERATIONS, type RowOperation } from './wire/row-operations.js';
import { listTables } from './messages/catalog.js';
import type { Connection } from './connection/connection.js';
import { TableCursor } from './read/cursor.js';
import { checkTable, describe } from './definition.js';
import { lookUp } from './read/look-up.js';
import type { Servers } from './routing/servers.js';
import { findServers } from './routing/start-up.js';
import type { Table, Tablet } from './routing/table.js';
import { Tables } from './routing/tables.js';
import type { TableDescription } from './types.js';
import { Writer } from './write/writer.js';

const LOOK_UP = { keys: LOOK_UP_KEYS };
const SEARCH = { keys: READ_KEYS };
const DROP = { keys: ['ifExists'] };
const SCAN_KEYS = ['where', ...READ_KEYS];

/** The calls of `Kudu`, which documents and types them. */
export class KuduClient extends Driver<Connection> {
  readonly #servers: Servers;
  readonly #calls: Calls;
  readonly #tables: Tables;
  readonly #writes: Writes<Table, Tablet, RowOperation>;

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

  get(table: string, key: unknown, options?: CallOptions): Promise<Row | undefined> {
    return this.#run('get', table, options, (call) => lookUp(this.#tables, call, table, snapshot(key)), LOOK_UP);
  }

  search(table: string, where: unknown, options?: ReadOptions): Promise<Row[]> {
    return this.#run(
      'search',
      table,
      options,
      (call) => this.#cursor(table, where, options && checkReadOptions(options)).all(call),
      SEARCH,
    );
  }

  scan(table: string, options: ReadOptions & { where?: unknown } = {}): RowStream<Row> {
    return new PagedStream(this.#calls, 'scan', table, options, () => {
      checkName(table);
      const checked = checkReadOptions(options, SCAN_KEYS);
      return this.#cursor(table, 'where' in checked ? checked.where : {}, checked);
    });
  }

  insert(table: string, rows: unknown, options?: CallOptions): Promise<void> {
    return this.#write('insert', table, rows, options);
  }

  upsert(table: string, rows: unknown, options?: CallOptions): Promise<void> {
    return this.#write('upsert', table, rows, options);
  }

  update(table: string, rows: unknown, options?: CallOptions): Promise<void> {
    return this.#write('update', table, rows, options);
  }

  delete(table: string, keys: unknown, options?: CallOptions): Promise<void> {
    return this.#write('delete', table, keys, options);
  }

  createTable(name: string, definition: CallOptions, options?: CallOptions): Promise<void> {
    const own = options ?? { signal: definition?.signal, timeoutMs: definition?.timeoutMs };
    return this.#run('createTable', name, own, (call) => {
      const table = checkTable(name, definition);
      return create(this.#tables, call, table, table.ifNotExists);
    });
  }

  dropTable(name: string, options?: CallOptions & { ifExists?: boolean }): Promise<void> {
    return this.#run(
      'dropTable',
      name,
      options,
      (call) => drop(this.#tables, call, name, options?.ifExists === true),
      DROP,
    );
  }

  listTables(options?: CallOptions): Promise<string[]> {
    return this.#calls.run('listTables', undefined, options, async (call) =>
      (await this.#servers.askMaster(call, listTables())).sort(),
    );
  }

  describeTable(name: string, options?: CallOptions): Promise<TableDescription> {
    return this.#run('describeTable', name, options, async (call) =>
      describe(await this.#tables.schemas.fresh(name, call), this.#servers.settings.int64),
    );
  }

  #run<R>(
    method: string,
    table: string,
    options: CallOptions | undefined,
    work: (call: Call<R>) => Promise<R>,
    kind?: CallKind,
  ): Promise<R> {
    return this.#calls.run<R>(
      method,
      table,
      options,
      (call) => {
        checkName(table);
        return work(call);
      },
      kind,
    );
  }

  #write(
    method: 'insert' | 'upsert' | 'update' | 'delete',
    table: string,
    rows: unknown,
    options?: CallOptions,
  ): Promise<void> {
    try {
      checkName(table);
    } catch (error) {
      return this.#calls.reject(method, undefined, error);
    }
    return this.#writes.write(method, table, OPERATIONS[method], rows, options);
  }

  #cursor(table: string, where: unknown, options: ReadOptions | undefined): TableCursor {
    const wanted = { where: snapshot(where), columns: options?.columns, limit: options?.limit ?? Infinity };
    return new TableCursor(this.#tables, table, wanted);
  }
}
