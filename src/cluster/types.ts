import type { AcquireOptions, CreateContext, Hooks, Pool, PoolStats } from '../pool/types.js';
import type { Nodes } from './options.js';

export interface NodeStats extends PoolStats {
  /** The node's address. */
  node: string;
  /** It gets no callers but probes, unless all nodes are set aside. */
  setAside: boolean;
}

/** Sums over the nodes. `down` means that all of them are. */
export interface ClusterStats extends PoolStats {
  nodes: NodeStats[];
}

export interface NodeContext extends CreateContext {
  readonly node: string;
  /** The name behind a dns+ or dnssrv+ node, for TLS and Kerberos. */
  readonly hostname?: string;
}

export type ClusterHooks<T> = Hooks<T, NodeContext>;

export interface ClusterAcquireOptions extends AcquireOptions {
  /** Borrows from this node alone. */
  node?: string | undefined;
}

/** Many nodes as one pool. Bounds are per node. */
export interface Cluster<T> extends Pool<T, ClusterAcquireOptions, ClusterStats> {
  /** Changes the nodes live. Removed ones finish the work that they have. */
  setNodes(nodes: Nodes): void;
}
