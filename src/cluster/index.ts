import { checkOptions } from '../base/options.js';
import { HOOKS, POOL_OPTIONS, type PoolSettings } from '../pool/options.js';
import { ClusterCore } from './core.js';
import { CLUSTER_NODES, type Nodes } from './options.js';
import type { Cluster, ClusterHooks } from './types.js';

export interface ClusterOptions<T> extends ClusterHooks<T>, Partial<PoolSettings> {
  nodes: Nodes;
}

/** Makes one pool of many nodes. It opens nothing until `start()` or the first borrow. */
export function createCluster<T>(options: ClusterOptions<T>): Cluster<T> {
  const table = { ...POOL_OPTIONS, ...HOOKS, nodes: CLUSTER_NODES };
  type Checked = PoolSettings & ClusterHooks<T> & { nodes: Nodes };
  const { nodes, create, destroy, validate, reset, ...settings } = checkOptions<Checked>(
    'createCluster',
    table,
    options,
  );
  return new ClusterCore(settings, { create, destroy, validate, reset }, table.nodes, nodes);
}
