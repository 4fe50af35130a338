import { checkOptions } from '../base/options.js';
import { Driver } from '../driver/driver.js';
import type { AnyTables } from '../rows/types.js';
import { KuduClient } from './client.js';
import { KUDU_OPTIONS, type KuduOptions, type KuduSettings } from './options.js';
import { Servers } from './routing/servers.js';
import type { Kudu } from './types.js';

export type { KerberosAuth } from '../auth/options.js';
export type { ScalarType } from '../rows/columns.js';
export type { LookUpOptions, ReadOptions } from '../rows/read-options.js';
export type { RowStream } from '../rows/stream.js';
export { PreciseDate } from '../rows/timestamps.js';
export type {
  Day,
  Decimal,
  Int64Text,
  Key,
  Keyed,
  Many,
  OneOrMany,
  Row,
  RowInput,
  Tests,
  Where,
} from '../rows/types.js';
export type { KuduOptions } from './options.js';
export type * from './types.js';

/** Connects to a Kudu cluster, and resolves once its leading master has answered. `Tables` maps table names to rows. */
export async function connectKudu<Tables = AnyTables>(options: KuduOptions): Promise<Kudu<Tables>> {
  const settings = checkOptions<KuduSettings>('kudu', KUDU_OPTIONS, options);
  return Driver.open<Kudu<Tables>>(new KuduClient(new Servers(settings)), settings.lazy);
}
