import type { CallOptions } from '../base/options.js';
import type { Service } from '../driver/types.js';
import type { ColumnDefinition, ColumnDefinitions } from '../rows/columns.js';
import type { LookUpOptions, ReadOptions } from '../rows/read-options.js';
import type { RowStream } from '../rows/stream.js';
import type { AnyTables, Key, Many, NameOf, OneOrMany, Projected, Row, RowInput, Where } from '../rows/types.js';
import type { ContainerType } from './messages/containers.js';
import type { Sql } from './read/sql.js';
import type { Tql } from './read/tql.js';

/** A column: `type`, `nullable`, and for a timestamp `precision` (3, 6 or 9 digits after the second). */
export type GridDBColumn = Pick<ColumnDefinition, 'type' | 'nullable' | 'precision'>;

export interface ContainerDefinition extends CallOptions {
  /** Default `collection`. */
  type?: ContainerType;
  columns: ColumnDefinitions<GridDBColumn>;
  /** The first column by default; `[]` makes a collection without a key. */
  primaryKey?: readonly string[];
  /** Succeeds if a container of that name is there, whatever its columns. */
  ifNotExists?: boolean;
}

export interface ContainerDescription {
  name: string;
  type: ContainerType;
  columns: Record<string, GridDBColumn & { nullable: boolean }>;
  primaryKey: string[];
}

/** The one row that an aggregate such as `count(*)` gives. */
export interface Aggregate {
  value: number | bigint | string | Date | null;
}

/** The row calls within one container's transaction. They run in call order, and if any fails the transaction is aborted. */
export interface GridDBTransaction<R = Row> {
  put(rows: OneOrMany<RowInput<R>>, options?: CallOptions): Promise<void>;
  remove(keys: Many<Key<R>>, options?: CallOptions): Promise<void>;
  /** Says whether the row was there. */
  remove(key: Key<R>, options?: CallOptions): Promise<boolean>;
  /** Locks the row, if it is there, until the transaction ends. */
  get(key: Key<R>, options?: CallOptions): Promise<R | undefined>;
  /** Locks the rows that it finds until the transaction ends. */
  search<Name extends keyof R & string = keyof R & string>(
    where: Where<R>,
    options?: ReadOptions<Name, Key<R>>,
  ): Promise<Projected<R, Name>[]>;
  /** Takes no locks, and reads its whole result at once. */
  query<Result = R>(query: Tql | string, options?: CallOptions): RowStream<Result>;
}

/** A pooled GridDB client. `Containers` maps each container's name to the type of its rows. */
export interface GridDB<Containers = AnyTables> extends Service {
  createContainer(name: string, definition: ContainerDefinition, options?: CallOptions): Promise<void>;
  /** Rejects with `UNKNOWN_TABLE` if there is none. */
  dropContainer(name: string, options?: CallOptions): Promise<void>;
  /** The names in this database, sorted. */
  listContainers(options?: CallOptions): Promise<string[]>;
  describeContainer(name: string, options?: CallOptions): Promise<ContainerDescription>;

  /** Stores whole rows, replacing those with the same key. A column that is left out becomes null. */
  put<Name extends NameOf<Containers>>(
    name: Name,
    rows: OneOrMany<RowInput<Containers[Name]>>,
    options?: CallOptions,
  ): Promise<void>;
  /** `put` for several containers at once. Each of the `failures` of `ROWS_FAILED` also has a `container`. */
  putMany(
    rows: { readonly [Name in keyof Containers]?: OneOrMany<RowInput<Containers[Name]>> },
    options?: CallOptions,
  ): Promise<void>;
  remove<Name extends NameOf<Containers>>(
    name: Name,
    keys: Many<Key<Containers[Name]>>,
    options?: CallOptions,
  ): Promise<void>;
  /** Says whether the row was there; `undefined` if a lost reply hides that. Either way it is gone. */
  remove<Name extends NameOf<Containers>>(
    name: Name,
    key: Key<Containers[Name]>,
    options?: CallOptions,
  ): Promise<boolean | undefined>;

  get<Name extends NameOf<Containers>>(
    name: Name,
    key: Key<Containers[Name]>,
    options?: LookUpOptions,
  ): Promise<Containers[Name] | undefined>;
  /** One row or `undefined` for each key, in the keys' order. */
  getMany<Name extends NameOf<Containers>>(
    name: Name,
    keys: Iterable<Key<Containers[Name]>> & object,
    options?: LookUpOptions,
  ): Promise<(Containers[Name] | undefined)[]>;
  /** How many rows pass every test in `where`. */
  count<Name extends NameOf<Containers>>(
    name: Name,
    where?: Where<Containers[Name]>,
    options?: LookUpOptions,
  ): Promise<number>;
  /** The rows that pass every test in `where`. With `limit` or `after` they come in key order. */
  search<
    Name extends NameOf<Containers>,
    Column extends keyof Containers[Name] & string = keyof Containers[Name] & string,
  >(
    name: Name,
    where: Where<Containers[Name]>,
    options?: ReadOptions<Column, Key<Containers[Name]>>,
  ): Promise<Projected<Containers[Name], Column>[]>;
  /** Runs TQL, and streams its rows. */
  query<Name extends NameOf<Containers>>(
    name: Name,
    query: Tql | string,
    options?: LookUpOptions,
  ): RowStream<Containers[Name]>;
  /** For a result that is not the container's rows: `query<Aggregate>(…)`. */
  query<Result extends object>(
    name: NameOf<Containers>,
    query: Tql | string,
    options?: LookUpOptions,
  ): RowStream<Result>;
  /** Runs the same TQL on each container, and gives the rows of each in the names' order. One failure fails the call. */
  queryMany<Name extends NameOf<Containers>>(
    names: readonly Name[],
    query: Tql | string,
    options?: LookUpOptions,
  ): Promise<Containers[Name][][]>;
  queryMany<Result extends object>(
    names: readonly NameOf<Containers>[],
    query: Tql | string,
    options?: LookUpOptions,
  ): Promise<Result[][]>;

  /** Runs SQL that gives rows, and streams them. A deadline or an abort cancels it on the server. */
  sql<Result = Row>(statement: Sql | string, options?: LookUpOptions): RowStream<Result>;
  /** Runs any other SQL, and gives the number of rows changed. One that may have run is never sent again. */
  execute(statement: Sql | string, options?: CallOptions): Promise<number>;

  /** Commits when `work` returns, and aborts on a throw, a time-out or a lost socket. The deadline covers all of it. */
  transaction<Name extends NameOf<Containers>, Result>(
    name: Name,
    work: (tx: GridDBTransaction<Containers[Name]>) => Result | PromiseLike<Result>,
    options?: CallOptions,
  ): Promise<Result>;
}
