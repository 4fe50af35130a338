import type { Service, ServiceStats } from '../driver/types.js';
import type { GridDB, GridDBOptions } from '../griddb/index.js';
import type { Kudu, KuduOptions } from '../kudu/index.js';
import type { Monitoring, Monitors } from '../monitor/types.js';
import type { AnyTables } from '../rows/types.js';
import type { ThriftOptions, ThriftService } from '../thrift/index.js';

/** One service: its type, and its driver's options. */
export type ServiceConfig =
  ({ type: 'thrift' } & ThriftOptions) | ({ type: 'kudu' } & KuduOptions) | ({ type: 'griddb' } & GridDBOptions);

/** What a config file holds. */
export interface ServicesConfig {
  services: Readonly<Record<string, ServiceConfig>>;
  /** Default: `console` and `alerts`. */
  monitor?: Monitors;
}

/** What code can put in place of the process's and the file's. */
export interface OpenOptions {
  /** Where `${NAME}` is looked up, in place of `process.env`. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Monitors in place of the file's. */
  monitor?: Monitors | undefined;
}

/** The services of one config. Names ignore letter case; an unknown one throws `UNKNOWN_SERVICE`. */
export interface Services extends AsyncDisposable {
  /** A service of `type: thrift`. */
  thrift(name: string): ThriftService;
  /** A service of `type: kudu`. `Tables` maps table names to rows. */
  kudu<Tables = AnyTables>(name: string): Kudu<Tables>;
  /** A service of `type: griddb`. `Containers` maps container names to rows. */
  griddb<Containers = AnyTables>(name: string): GridDB<Containers>;
  /** A service of any type, for its `stats`, `resize` and the like. */
  get(name: string): Service;
  /** Each service's figures, in the order of the file. */
  stats(): ServiceStats[];
  /** The live page's address, health and open alerts. */
  readonly monitoring: Monitoring;
  /** Closes all services within one deadline (10 s), then the monitors. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
