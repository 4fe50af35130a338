import type { Table } from '../base/spec.js';
import { createCluster } from '../cluster/index.js';
import type { ClusterCore } from '../cluster/core.js';
import { CLUSTER_NODES, type Nodes } from '../cluster/options.js';
import type { ClusterHooks } from '../cluster/types.js';
import type { KeyedCore } from '../keyed/core.js';
import { createKeyedPool } from '../keyed/index.js';
import { KEYED_OPTIONS, type KeyedSettings } from '../keyed/options.js';
import type { KeyedHooks } from '../keyed/types.js';
import { createPool } from '../pool/index.js';
import type { PoolCore } from '../pool/core.js';
import { POOL_OPTIONS, type PoolSettings } from '../pool/options.js';
import type { Hooks } from '../pool/types.js';
import type { Client, Kind, Settings } from './kinds.js';

const MOST_RECENT_KEYS = 3;

function tableOf(poolOptions: Table, more?: Table): Table {
  return {
    options: { kind: 'any', default: {}, help: "What the type's function is given" },
    pool: { kind: 'object', fields: poolOptions, default: {}, help: "The pool's options" },
    lazy: { kind: 'boolean', default: false, help: 'Do not connect at start-up' },
    ...more,
  };
}

type Given<Hooks, Pool = PoolSettings> = Settings & { pool: Pool; hooks: Hooks; nodes: Nodes };

const POOL: Kind = {
  accessor: 'pool',
  options: async () => tableOf(POOL_OPTIONS),
  make: ({ pool, hooks }: Given<Hooks<unknown>>) => createPool({ ...pool, ...hooks }),
  reconfigure: (client: PoolCore<unknown>, { pool, hooks }: Given<Hooks<unknown>>, keys) =>
    client.reconfigure(pool, keys.includes('options') ? hooks : undefined),
};

const CLUSTER: Kind = {
  accessor: 'pool',
  nodesKey: 'nodes',
  options: async () => tableOf(POOL_OPTIONS, { nodes: CLUSTER_NODES }),
  make: ({ pool, hooks, nodes }: Given<ClusterHooks<unknown>>) => createCluster({ ...pool, ...hooks, nodes }),
  reconfigure: (client: ClusterCore<unknown>, { pool, hooks, nodes }: Given<ClusterHooks<unknown>>, keys) =>
    client.reconfigure(pool, keys.includes('options') ? hooks : undefined, nodes),
};

const recentKeys = new WeakMap<Client, string[]>();

/** The last few keys that a keyed pool connected with, which can prove its new options. */
export function workingKeys(client: Client): readonly string[] {
  return recentKeys.get(client) ?? [];
}

function notingKeys(hooks: KeyedHooks<unknown>, recent: string[]): KeyedHooks<unknown> {
  return {
    ...hooks,
    async create(context) {
      const connection = await hooks.create(context);
      if (!recent.includes(context.key) && recent.push(context.key) > MOST_RECENT_KEYS) recent.shift();
      return connection;
    },
  };
}

const KEYED: Kind = {
  accessor: 'keyedPool',
  options: async () => tableOf(KEYED_OPTIONS),
  make({ pool, hooks }: Given<KeyedHooks<unknown>, KeyedSettings>) {
    const recent: string[] = [];
    const client = createKeyedPool({ ...pool, ...notingKeys(hooks, recent) });
    recentKeys.set(client, recent);
    return client;
  },
  reconfigure: (client: KeyedCore<unknown>, { pool, hooks }: Given<KeyedHooks<unknown>, KeyedSettings>, keys) =>
    client.reconfigure(pool, keys.includes('options') ? notingKeys(hooks, recentKeys.get(client) ?? []) : undefined),
};

/** What a service of a user's own type can be. Its settings also hold its `hooks`. */
export const OWN_KINDS = { pool: POOL, cluster: CLUSTER, keyed: KEYED };
