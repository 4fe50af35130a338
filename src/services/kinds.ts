import type { Table } from '../base/spec.js';
import type { Driver } from '../driver/driver.js';
import type { DriverSettings } from '../driver/options.js';
import type { Managed } from '../pool/types.js';
import type { AnyServiceStats } from './types.js';

export type Client = Managed<AnyServiceStats>;

/** A service's checked options, with their defaults. */
export type Settings = Readonly<Record<string, unknown>> & { readonly lazy: boolean; readonly pool: object };

/** A kind of client, and how a config's settings become one. */
export interface Kind {
  /** The member of `Services` that gives its clients. */
  readonly accessor: 'thrift' | 'kudu' | 'griddb' | 'pool' | 'keyedPool';
  /** The option that lists its nodes, if it has any. */
  readonly nodesKey?: 'nodes' | 'masters';
  options(): Promise<Table>;
  /** Makes a client that has not connected. */
  make(settings: Settings): Promise<Client> | Client;
  /** Gives a client of its making new settings, which differ from the old in `keys`. It cannot fail. */
  reconfigure(client: Client, settings: Settings, keys: readonly string[]): void;
}

function driver(
  accessor: Kind['accessor'],
  nodesKey: Kind['nodesKey'],
  options: Kind['options'],
  load: () => Promise<(options: never) => Promise<Client>>,
): Kind {
  return {
    accessor,
    nodesKey,
    options,
    make: async (settings) => (await load())({ ...settings, lazy: true } as never),
    reconfigure: (client: Driver<never>, settings: Settings & DriverSettings) => client.reconfigure(settings),
  };
}

/** A driver is loaded only when a config names it. */
export const DRIVERS: Readonly<Record<string, Kind>> = {
  thrift: driver(
    'thrift',
    'nodes',
    async () => (await import('../thrift/options.js')).THRIFT_OPTIONS,
    async () => (await import('../thrift/index.js')).connectThrift,
  ),
  kudu: driver(
    'kudu',
    'masters',
    async () => (await import('../kudu/options.js')).KUDU_OPTIONS,
    async () => (await import('../kudu/index.js')).connectKudu,
  ),
  griddb: driver(
    'griddb',
    'nodes',
    async () => (await import('../griddb/options.js')).GRIDDB_OPTIONS,
    async () => (await import('../griddb/index.js')).connectGridDB,
  ),
};
