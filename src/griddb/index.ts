import { checkOptions } from '../base/options.js';
import { Driver } from '../driver/driver.js';
import type { AnyTables } from '../rows/types.js';
import { GridDBClient } from './client.js';
import { GRIDDB_OPTIONS, type GridDBOptions, type GridDBSettings } from './options.js';
import type { GridDB } from './types.js';

export type { ColumnType } from '../rows/columns.js';
export type { LookUpOptions, ReadOptions } from '../rows/read-options.js';
export type { RowStream } from '../rows/stream.js';
export { PreciseDate } from '../rows/timestamps.js';
export type { Int64Text, Key, Keyed, Many, OneOrMany, Row, RowInput, Where } from '../rows/types.js';
export type { ContainerType } from './messages/containers.js';
export type { GridDBOptions } from './options.js';
export { type Sql, type SqlValue, sql } from './read/sql.js';
export { type Tql, type TqlValue, tql } from './read/tql.js';
export type {
  Aggregate,
  ContainerDefinition,
  ContainerDescription,
  GridDB,
  GridDBColumn,
  GridDBTransaction,
} from './types.js';

/** Connects to a GridDB cluster. The type parameter maps each container's name to the type of its rows. */
export async function connectGridDB<Containers = AnyTables>(options: GridDBOptions): Promise<GridDB<Containers>> {
  const settings = checkOptions<GridDBSettings>('connectGridDB', GRIDDB_OPTIONS, options);
  return Driver.open(new GridDBClient<Containers>(settings), settings.lazy);
}
