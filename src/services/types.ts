import type { Nodes } from '../cluster/options.js';
import type { ServiceStats } from '../driver/types.js';
import type { GridDB, GridDBOptions } from '../griddb/index.js';
import type { KeyedPool, KeyedStats } from '../keyed/types.js';
import type { Kudu, KuduOptions } from '../kudu/index.js';
import type { Logger, Monitoring, Monitors } from '../monitor/types.js';
import type { PoolSettings } from '../pool/options.js';
import type { CreateContext, Hooks, Managed, Pool, PoolStats } from '../pool/types.js';
import type { AnyTables } from '../rows/types.js';
import type { ThriftOptions, ThriftService } from '../thrift/index.js';

/** A type of your own: it takes a service's `options`, and gives the hooks of its pool, cluster or keyed pool. */
// oxlint-disable-next-line typescript/no-explicit-any -- one record holds types of different options and connections
export type ServiceType<Options = any, T = any> = (
  options: Options,
) => Hooks<T, TypeContext> | PromiseLike<Hooks<T, TypeContext>>;

/** What a type's `create` is given. Only a cluster gives `node` and `hostname`, and only a keyed pool `key`. */
export type TypeContext = CreateContext & { readonly node: string; readonly hostname?: string; readonly key: string };

/** A service of your own type. */
export interface OwnServiceConfig {
  /** A name given in `types`, or the path of a module whose default export is a `ServiceType`. */
  type: string;
  options?: unknown;
  /** Makes it a cluster. */
  nodes?: Nodes;
  /** Makes it a keyed pool, which needs `pool.maxTotal`. */
  keyed?: boolean;
  pool?: Partial<PoolSettings> & { maxTotal?: number };
  lazy?: boolean;
}

/** One service: its type, and its driver's options. */
export type ServiceConfig =
  | ({ type: 'thrift' } & ThriftOptions)
  | ({ type: 'kudu' } & KuduOptions)
  | ({ type: 'griddb' } & GridDBOptions)
  | OwnServiceConfig;

/** What a config file holds. */
export interface ServicesConfig {
  services: Readonly<Record<string, ServiceConfig>>;
  /** Default: `console` and `alerts`. */
  monitor?: Monitors;
}

/** What is laid over an earlier config. `null` removes a key. */
export interface ServicesOverlay {
  services?: Readonly<Record<string, Readonly<Record<string, unknown>> | ServiceConfig | null>>;
  monitor?: Monitors | null;
}

/** A path, a `file:` URL or a file's content as an object; or a list, whose later items override the earlier. */
export type ConfigSource = string | URL | ServicesConfig | readonly (string | URL | ServicesOverlay)[];

/** A pool's figures, and those that only a cluster, a keyed pool or a driver has. */
export type AnyServiceStats = PoolStats & Partial<ServiceStats & KeyedStats>;

/** What code can put in place of the process's and the file's. */
export interface OpenOptions {
  /** Where `${NAME}` is looked up, in place of `process.env`. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Types of your own, by the names that the config uses. */
  types?: Readonly<Record<string, ServiceType>> | undefined;
  /** Gets what would go to standard error, as structured records. */
  logger?: Logger | undefined;
  /** Monitors in place of the file's. */
  monitor?: Monitors | undefined;
}

/** The names of the services that a reload affected. */
export interface Reloaded {
  added: string[];
  changed: string[];
  removed: string[];
}

/** The services of one config. Names ignore letter case; an unknown one throws `UNKNOWN_SERVICE`. */
export interface Services extends AsyncDisposable {
  /** A service of `type: thrift`. */
  thrift(name: string): ThriftService;
  /** A service of `type: kudu`. `Tables` maps table names to rows. */
  kudu<Tables = AnyTables>(name: string): Kudu<Tables>;
  /** A service of `type: griddb`. `Containers` maps container names to rows. */
  griddb<Containers = AnyTables>(name: string): GridDB<Containers>;
  /** A service of your own type: a pool, or with `nodes` a cluster. */
  pool<T = unknown>(name: string): Pool<T>;
  /** A service of your own type with `keyed: true`. */
  keyedPool<T = unknown>(name: string): KeyedPool<T>;
  /** A service of any type, for its `stats`, `resize` and the like. */
  get(name: string): Managed<AnyServiceStats>;
  /** Each service's figures, in the order of the file. */
  stats(): AnyServiceStats[];
  /** The live page's address, health and open alerts. */
  readonly monitoring: Monitoring;
  /** Reads the config again and applies what changed, or rejects and changes nothing. Clients handed out stay valid. */
  reload(): Promise<Reloaded>;
  /** Closes all services within one deadline (10 s), then the monitors. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
