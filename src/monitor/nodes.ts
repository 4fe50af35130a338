import type { NodeStats } from '../cluster/types.js';
import type { MonitoredStats } from './types.js';

/** The nodes of a cluster that get no callers. A lone node's trouble is the service's, so it is never listed. */
export function ailingNodes({ nodes = [] }: MonitoredStats): NodeStats[] {
  return nodes.length > 1 ? nodes.filter((node) => node.setAside || node.down) : [];
}

/** The connections that callers can have: `limit`, less the share of nodes that get none of them. */
export function usableLimit(stats: MonitoredStats): number {
  const ailing = ailingNodes(stats);
  // When every node is set aside, callers go to all of them.
  if (ailing.length === stats.nodes?.length) return stats.limit;
  return ailing.reduce((limit, node) => limit - node.limit, stats.limit);
}
