export { type ErrorCode, MillpondError, type RowFailure } from './base/errors.js';
export type { DestroyReason, Listener, Meter, PoolEvent } from './base/events.js';
export type { CallOptions } from './base/options.js';
export { type ClusterOptions, createCluster } from './cluster/index.js';
export type { DriverOptions, NodeOptions, Nodes } from './cluster/options.js';
export type {
  Cluster,
  ClusterAcquireOptions,
  ClusterStats,
  NodeStats,
  Service,
  ServiceStats,
} from './cluster/types.js';
export type { CallTrace } from './net/calls.js';
export type { TlsOptions } from './net/tls-options.js';
export { createPool, type PoolOptions } from './pool/index.js';
export type { PoolSettings } from './pool/options.js';
export type { AcquireOptions, Bounds, CreateContext, Lease, Managed, Pool, PoolStats } from './pool/types.js';
