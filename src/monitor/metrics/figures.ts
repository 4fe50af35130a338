import type { NodeStats } from '../../cluster/types.js';
import { usableLimit } from '../nodes.js';
import type { Snapshot } from '../service.js';
import { STATES } from '../states.js';
import type { MonitoredStats, ServiceState } from '../types.js';

/** A value, with the node and the state, of a connection or the service, that it is for. */
export interface Reading {
  value: number;
  node?: string;
  state?: 'idle' | 'active' | ServiceState;
}

/** A metric that is read from `stats()` when it is collected, and so costs calls nothing. */
export interface Figure {
  prometheus: string;
  otel: string;
  unit: string;
  /** A flag is 0 or 1, and 1 is well in a `goodFlag`. An amount can be summed; a total also never goes down. */
  kind: 'goodFlag' | 'flag' | 'amount' | 'total';
  help: string;
  read: (snapshot: Snapshot) => Reading[];
}

type Read = Figure['read'];

const field =
  (key: keyof MonitoredStats): Read =>
  (stats) =>
    stats[key] === undefined ? [] : [{ value: Number(stats[key]) }];

const byState = ({ idle, active }: MonitoredStats): Reading[] => [
  { value: idle, state: 'idle' },
  { value: active, state: 'active' },
];

const isUp = ({ down }: MonitoredStats): Reading[] => [{ value: Number(!down) }];

const inState: Read = (snapshot) => STATES.map((state) => ({ value: Number(snapshot.state === state), state }));

const perNode =
  (read: (stats: NodeStats) => Reading[]): Read =>
  ({ nodes = [] }) =>
    nodes.flatMap((stats) => read(stats).map((reading) => ({ node: stats.node, ...reading })));

const DB = 'db.client.connection';

// Flags have no unit: an exporter would turn the unit 1 into the suffix _ratio.
// biome-ignore format: one metric a line
const ROWS: [string, string, string, Figure['kind'], Read, string][] = [
  ['up', 'millpond.up', '', 'goodFlag', isUp, '0 while all of its nodes are down'],
  ['state', 'millpond.state', '', 'flag', inState, '1 for the state that the service is in'],
  ['size', 'millpond.connection.size', '{connection}', 'amount', field('size'), 'Open connections'],
  ['connections', `${DB}.count`, '{connection}', 'amount', byState, 'Open connections, by state'],
  ['max_connections', `${DB}.max`, '{connection}', 'amount', field('max'), 'Most connections allowed'],
  ['limit_connections', 'millpond.connection.limit', '{connection}', 'amount', (stats) => [{ value: usableLimit(stats) }], 'Connections that may be in use: max, or what autoSize found, over the nodes that take callers'],
  ['min_idle_connections', `${DB}.idle.min`, '{connection}', 'amount', field('minIdle'), 'Spare connections opened ahead'],
  ['max_idle_connections', `${DB}.idle.max`, '{connection}', 'amount', field('maxIdle'), 'Most idle connections allowed'],
  ['leases', 'millpond.lease.count', '{lease}', 'amount', field('leases'), 'Leases held'],
  ['waiting', `${DB}.pending_requests`, '{request}', 'amount', field('waiting'), 'Callers waiting for a connection'],
  ['queued_bytes', 'millpond.queue.size', 'By', 'amount', field('queuedBytes'), 'Bytes of calls not yet sent'],
  ['timeouts_total', `${DB}.timeouts`, '{timeout}', 'total', field('timeouts'), 'Callers who timed out waiting'],
  ['refused_total', 'millpond.queue.refused', '{request}', 'total', field('refused'), 'Callers refused because the queue was full'],
  ['created_total', 'millpond.connection.created', '{connection}', 'total', field('created'), 'Connections opened'],
  ['destroyed_total', 'millpond.connection.destroyed', '{connection}', 'total', field('destroyed'), 'Connections closed'],
  ['invalid_total', 'millpond.connection.invalid', '{connection}', 'total', field('invalid'), 'Connections that failed validation or died'],
  ['connect_failures_total', 'millpond.connect.failures', '{failure}', 'total', field('connectFailures'), 'Connects that failed'],
  ['leaks_total', 'millpond.lease.leaks', '{lease}', 'total', field('leaks'), 'Leases held past leakAfterMs'],
  ['node_up', 'millpond.node.up', '', 'goodFlag', perNode(isUp), '0 while the node cannot be connected to'],
  ['node_set_aside', 'millpond.node.set_aside', '', 'flag', perNode(({ setAside }) => [{ value: Number(setAside) }]), '1 while the node gets no callers'],
  ['node_connections', 'millpond.node.connection.count', '{connection}', 'amount', perNode(byState), 'Open connections to the node, by state'],
];

export const FIGURES: readonly Figure[] = ROWS.map(([name, otel, unit, kind, read, help]) => ({
  prometheus: `millpond_${name}`,
  otel,
  unit,
  kind,
  read,
  help,
}));

/** OpenTelemetry has these as attributes of a call's duration. */
export const NODE_CALLS = {
  all: { prometheus: 'millpond_node_calls_total', help: 'Calls that ended at the node' },
  failed: { prometheus: 'millpond_node_failed_calls_total', help: 'Calls that failed at the node, by code' },
} as const;

/** What OpenTelemetry calls `DURATIONS.call` for a store. */
export const DB_CALL_DURATION = 'db.client.operation.duration';

export const DURATIONS = {
  wait: {
    prometheus: 'millpond_wait_seconds',
    otel: `${DB}.wait_time`,
    help: 'How long callers waited for a connection',
  },
  use: { prometheus: 'millpond_use_seconds', otel: `${DB}.use_time`, help: 'How long leases were held' },
  connect: { prometheus: 'millpond_connect_seconds', otel: `${DB}.create_time`, help: 'How long connects took' },
  call: {
    prometheus: 'millpond_call_seconds',
    otel: 'rpc.client.call.duration',
    help: 'How long calls took, waiting included',
  },
} as const;
