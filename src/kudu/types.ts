import type { CallOptions } from '../base/options.js';
import type { Service } from '../driver/types.js';
import type { ColumnDefinition, ScalarType } from '../rows/columns.js';
import type { ReadOptions } from '../rows/read-options.js';
import type { RowStream } from '../rows/stream.js';
import type { AnyTables, Key, NameOf, Projected, RowInput, Where } from '../rows/types.js';

export interface KuduColumnDefinition extends ColumnDefinition {
  type: ScalarType;
  /** What an insert that leaves the column out stores. */
  default?: unknown;
  /** It cannot be changed once the row exists. */
  immutable?: boolean;
}

export interface HashDefinition {
  columns: readonly string[];
  buckets: number;
  seed?: number;
}

/** A point among a table's ranges: the value of the first range column, a list of leading values, or an object. */
export type RangePoint = NonNullable<unknown>;

export interface RangeDefinition {
  columns: readonly string[];
  /** Points at which one range ends and the next begins. */
  splits?: readonly RangePoint[];
  /** The only ranges that exist, each from `lower` up to but not including `upper`, and hashed in its own way if it says so. */
  bounds?: readonly { lower?: RangePoint; upper?: RangePoint; hash?: readonly HashDefinition[] }[];
}

export interface TableDefinition {
  columns: Readonly<Record<string, ScalarType | KuduColumnDefinition>>;
  /** Default: the first column. */
  primaryKey?: readonly string[];
  hash?: readonly HashDefinition[];
  range?: RangeDefinition;
  /** Default: the cluster's, usually 3. */
  replicas?: number;
  ifNotExists?: boolean;
}

export interface TableDescription {
  name: string;
  columns: Record<string, KuduColumnDefinition & { nullable: boolean; autoIncrementing?: true }>;
  primaryKey: string[];
  /** That of the table as a whole; a range may have its own. */
  hash: Required<HashDefinition>[];
  /** Absent if the table is partitioned only by hash. */
  range?: { columns: string[] };
  replicas: number;
  tablets: number;
}

export interface ScanOptions<R, Name extends string> extends ReadOptions<Name> {
  /** Every row by default. */
  where?: Where<R>;
}

type OneOrMany<T> = T | readonly T[];

/** A Kudu cluster. `Tables` maps each table's name to its row. */
export interface Kudu<Tables = AnyTables> extends Service {
  /** The row with this key, or `undefined`. */
  get<T extends NameOf<Tables>>(table: T, key: Key<Tables[T]>, options?: CallOptions): Promise<Tables[T] | undefined>;
  /** All rows that match, in one array. */
  search<T extends NameOf<Tables>, C extends NameOf<Tables[T]> = NameOf<Tables[T]>>(
    table: T,
    where: Where<Tables[T]>,
    options?: ReadOptions<C>,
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
    options?: CallOptions,
  ): Promise<void>;
  /** Adds rows, or changes the given columns of those that exist. */
  upsert<T extends NameOf<Tables>>(
    table: T,
    rows: OneOrMany<RowInput<Tables[T]>>,
    options?: CallOptions,
  ): Promise<void>;
  /** Changes the given columns. A row that does not exist fails with `NOT_FOUND`. */
  update<T extends NameOf<Tables>>(
    table: T,
    rows: OneOrMany<RowInput<Tables[T]>>,
    options?: CallOptions,
  ): Promise<void>;
  /** Takes keys or whole rows. A row that does not exist fails with `NOT_FOUND`. */
  delete<T extends NameOf<Tables>>(table: T, keys: OneOrMany<Key<Tables[T]>>, options?: CallOptions): Promise<void>;
  /** Resolves once the table can be used. */
  createTable(name: string, definition: TableDefinition, options?: CallOptions): Promise<void>;
  /** Fails with `UNKNOWN_TABLE` if there is none, unless `ifExists` is set. */
  dropTable(name: string, options?: CallOptions & { ifExists?: boolean }): Promise<void>;
  /** Their names, sorted. */
  listTables(options?: CallOptions): Promise<string[]>;
  /** Always asks the master. */
  describeTable(name: string, options?: CallOptions): Promise<TableDescription>;
}
