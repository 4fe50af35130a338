import type { CallOptions } from '../base/options.js';
import type { Service } from '../driver/types.js';
import type { ColumnDefinition, ScalarType } from '../rows/columns.js';
import type { LookUpOptions, ReadOptions } from '../rows/read-options.js';
import type { RowStream } from '../rows/stream.js';
import type { AnyTables, Key, NameOf, OneOrMany, Projected, RowInput, Where } from '../rows/types.js';
import type { Compression, Encoding } from './wire/cells.js';

export interface KuduColumnDefinition extends ColumnDefinition {
  type: ScalarType;
  /** What an insert that leaves the column out stores. */
  default?: unknown;
  /** It cannot be changed once the row exists. */
  immutable?: boolean | undefined;
  /** The server numbers the rows in it. Only for the key's last column, an `int64` named `auto_incrementing_id`. */
  autoIncrementing?: boolean | undefined;
  /** By default the server chooses these three. */
  encoding?: Encoding | undefined;
  compression?: Compression | undefined;
  blockSizeBytes?: number | undefined;
  comment?: string | undefined;
}

export interface HashDefinition {
  columns: readonly string[];
  buckets: number;
  seed?: number;
}

/** A point among a table's ranges: the value of the first range column, a list of leading values, or an object. */
export type RangePoint = NonNullable<unknown>;

/** From `lower` up to but not including `upper`; an absent bound is open. Without `hash` it has the table's. */
export interface RangeBoundsDefinition {
  lower?: RangePoint | undefined;
  upper?: RangePoint | undefined;
  hash?: readonly HashDefinition[] | undefined;
}

export interface RangeDefinition {
  columns: readonly string[];
  /** Points at which one range ends and the next begins. */
  splits?: readonly RangePoint[];
  /** The only ranges that exist. By default ranges cover every key. */
  bounds?: readonly RangeBoundsDefinition[];
}

export interface TableDefinition {
  columns: Readonly<Record<string, ScalarType | KuduColumnDefinition>>;
  /** Default: the first column. */
  primaryKey?: readonly string[];
  hash?: readonly HashDefinition[];
  range?: RangeDefinition | undefined;
  /** Default: the cluster's, usually 3. */
  replicas?: number;
  comment?: string | undefined;
  /** The table's own values for some of the servers' settings, such as `kudu.table.history_max_age_sec`. */
  config?: Readonly<Record<string, string>> | undefined;
  ifNotExists?: boolean;
}

/** One atomic change. Ranges name columns as they were before it. */
export interface TableChanges {
  addColumns?: TableDefinition['columns'] | undefined;
  dropColumns?: readonly string[] | undefined;
  /** New names by the old ones. */
  renameColumns?: Readonly<Record<string, string>> | undefined;
  addRanges?: readonly RangeBoundsDefinition[] | undefined;
  /** Their rows go with them. Each must have the very bounds of a range that exists. */
  dropRanges?: readonly RangeBoundsDefinition[] | undefined;
  renameTo?: string | undefined;
}

/** Given to `createTable`, it makes the same table. */
export interface TableDescription {
  name: string;
  columns: Record<string, KuduColumnDefinition & { nullable: boolean }>;
  primaryKey: string[];
  /** That of the table as a whole; a range may have its own. */
  hash: Required<HashDefinition>[];
  /** Absent if the table is partitioned only by hash. */
  range?: { columns: string[]; bounds: RangeBoundsDefinition[] } | undefined;
  replicas: number;
  comment?: string | undefined;
  config?: Record<string, string> | undefined;
  tablets: number;
}

export interface SearchOptions<Name extends string = string, After = unknown> extends ReadOptions<Name, After> {
  /** `true` reads every tablet at one instant, and a `Date` reads the past. By default each is read when its turn nears. */
  snapshot?: boolean | Date | undefined;
}

export interface ScanOptions<R, Name extends string> extends SearchOptions<Name, Key<R>> {
  /** Every row by default. */
  where?: Where<R>;
}

export interface WriteOptions extends CallOptions {
  /** A taken key, a missing row or an immutable column is no error. */
  ignore?: boolean | undefined;
}

/** A Kudu cluster. `Tables` maps each table's name to its row. */
export interface Kudu<Tables = AnyTables> extends Service {
  /** The row with this key, or `undefined`. */
  get<T extends NameOf<Tables>>(table: T, key: Key<Tables[T]>, options?: LookUpOptions): Promise<Tables[T] | undefined>;
  /** One row or `undefined` for each key, in the keys' order. */
  getMany<T extends NameOf<Tables>>(
    table: T,
    keys: Iterable<Key<Tables[T]>> & object,
    options?: LookUpOptions,
  ): Promise<(Tables[T] | undefined)[]>;
  /** How many rows match. */
  count<T extends NameOf<Tables>>(table: T, where: Where<Tables[T]>, options?: LookUpOptions): Promise<number>;
  /** All rows that match, in one array. */
  search<T extends NameOf<Tables>, C extends NameOf<Tables[T]> = NameOf<Tables[T]>>(
    table: T,
    where: Where<Tables[T]>,
    options?: SearchOptions<C, Key<Tables[T]>>,
  ): Promise<Projected<Tables[T], C>[]>;
  /** Rows that match, as a stream. The deadline applies to each page. */
  scan<T extends NameOf<Tables>, C extends NameOf<Tables[T]> = NameOf<Tables[T]>>(
    table: T,
    options?: ScanOptions<Tables[T], C>,
  ): RowStream<Projected<Tables[T], C>>;
  /** Adds rows. One whose key is taken fails with `ALREADY_EXISTS`. */
  insert<T extends NameOf<Tables>>(
    table: T,
    rows: OneOrMany<RowInput<Tables[T]>>,
    options?: WriteOptions,
  ): Promise<void>;
  /** Adds rows, or changes the given columns of those that exist. */
  upsert<T extends NameOf<Tables>>(
    table: T,
    rows: OneOrMany<RowInput<Tables[T]>>,
    options?: WriteOptions,
  ): Promise<void>;
  /** Changes the given columns. A row that does not exist fails with `NOT_FOUND`. */
  update<T extends NameOf<Tables>>(
    table: T,
    rows: OneOrMany<RowInput<Tables[T]>>,
    options?: WriteOptions,
  ): Promise<void>;
  /** Takes keys or whole rows. A row that does not exist fails with `NOT_FOUND`. */
  delete<T extends NameOf<Tables>>(table: T, keys: OneOrMany<Key<Tables[T]>>, options?: WriteOptions): Promise<void>;
  /** Resolves once the table can be used. */
  createTable(name: string, definition: TableDefinition, options?: CallOptions): Promise<void>;
  /** Makes all the changes or none, and resolves once they can be used. */
  alterTable(name: string, changes: TableChanges, options?: CallOptions): Promise<void>;
  /** Fails with `UNKNOWN_TABLE` if there is none, unless `ifExists` is set. */
  dropTable(name: string, options?: CallOptions & { ifExists?: boolean }): Promise<void>;
  /** Their names, sorted. */
  listTables(options?: CallOptions): Promise<string[]>;
  /** Always asks the master. */
  describeTable(name: string, options?: CallOptions): Promise<TableDescription>;
}
