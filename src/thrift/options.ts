import type { Table } from '../base/spec.js';
import { type Nodes, nodesSpec } from '../cluster/options.js';
import { type DriverOptions, type DriverSettings, driverTable } from '../driver/options.js';

/** What a service sets for all its clients, and a client may set for itself. */
export interface MethodOptions {
  /** The name under which a multiplexing server knows the service. */
  multiplexedName?: string | undefined;
  /** Methods that are safe to run twice, and so are repeated when their connection is lost. */
  idempotent?: readonly string[] | undefined;
}

/** The options of `connectThrift`. */
export interface ThriftOptions extends DriverOptions, MethodOptions {
  /** Each is `host:port`, `[v6]:port` or `unix:PATH`, or an object with bounds of its own. */
  nodes: Nodes;
  /** Must match the server's. Default `framed`. */
  transport?: 'framed' | 'buffered';
  /** Must match the server's. Default `binary`. */
  protocol?: 'binary' | 'compact';
  /** The largest request or reply. Default 256 MiB. */
  maxMessageBytes?: number;
  /** How an `i64` comes back from a compiler's module. Left out, it is an `Int64`. */
  int64?: 'bigint' | 'string';
}

export type ThriftSettings = DriverSettings &
  MethodOptions &
  Pick<ThriftOptions, 'int64'> &
  Required<Pick<ThriftOptions, 'nodes' | 'transport' | 'protocol' | 'maxMessageBytes'>>;

export const THRIFT_NODES = nodesSpec({ unix: true, dns: true }, 'The servers, as host:port or unix:PATH');

export const METHOD_OPTIONS: Table = {
  multiplexedName: { kind: 'string', help: 'The name under which a multiplexing server knows the service' },
  idempotent: {
    kind: 'list',
    items: { kind: 'string', help: "A method's name" },
    help: 'Methods that are repeated when their connection is lost',
  },
};

export const THRIFT_OPTIONS: Table = {
  nodes: THRIFT_NODES,
  transport: { kind: 'choice', choices: ['framed', 'buffered'], default: 'framed', help: "The server's transport" },
  protocol: { kind: 'choice', choices: ['binary', 'compact'], default: 'binary', help: "The server's protocol" },
  maxMessageBytes: { kind: 'integer', min: 1, default: 256 * 1024 * 1024, help: 'The largest request or reply' },
  int64: { kind: 'choice', choices: ['bigint', 'string'], help: "How an i64 comes back from a compiler's module" },
  ...METHOD_OPTIONS,
  // An idle socket holds a worker on many servers, and only new connections reach new servers behind a balancer.
  ...driverTable({ name: 'thrift', idleTimeoutMs: 10_000, maxLifetimeMs: 300_000 }),
};
