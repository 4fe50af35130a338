import type { Auth } from '../auth/options.js';
import type { Table } from '../base/spec.js';
import { type Nodes, nodesSpec } from '../cluster/options.js';
import { type DriverOptions, type DriverSettings, driverTable } from '../driver/options.js';
import { TRANSPORT_OPTIONS } from './connection/options.js';
import type { SessionHooks } from './session/types.js';

/** What a service sets for all its clients, and a client may set for itself. */
export interface MethodOptions {
  /** The name under which a multiplexing server knows the service. */
  multiplexedName?: string | undefined;
  /** Methods that are safe to run twice, and so are repeated when their connection is lost. */
  idempotent?: readonly string[] | undefined;
}

/** The options of `connectThrift`. */
export interface ThriftOptions<State = unknown> extends DriverOptions, MethodOptions {
  /** Each is `host:port`, `[v6]:port` or `unix:PATH`, or an object with bounds of its own. */
  nodes: Nodes;
  /** Must match the server's. Default `framed`. */
  transport?: 'framed' | 'buffered' | 'http';
  /** Over HTTP: where calls are posted. Default `/`. */
  path?: string;
  /** Over HTTP: sent with every call. */
  headers?: Readonly<Record<string, string>>;
  /** How to log in. On a socket it means SASL, which brings its own framing. */
  auth?: Auth;
  /** Must match the server's. Default `binary`. */
  protocol?: 'binary' | 'compact';
  /** The largest request or reply. Default 256 MiB. */
  maxMessageBytes?: number;
  /** How an `i64` comes back from a compiler's module. Left out, it is an `Int64`. */
  int64?: 'bigint' | 'string';
  /** A method that takes no arguments, such as `getStatus`. It proves each new connection, and validates idle ones. */
  ping?: string;
  /** Hooks for what a server keeps on each connection, such as a login. */
  session?: SessionHooks<State>;
}

export type ThriftSettings = DriverSettings &
  MethodOptions &
  Pick<ThriftOptions, 'path' | 'headers' | 'auth' | 'int64' | 'ping' | 'session'> &
  Required<Pick<ThriftOptions, 'nodes' | 'transport' | 'protocol' | 'maxMessageBytes'>>;

export const THRIFT_NODES = nodesSpec({ unix: true, dns: true }, 'The servers, as host:port or unix:PATH');

export const METHOD_OPTIONS: Table = {
  multiplexedName: {
    kind: 'string',
    fixed: true,
    help: 'The name under which a multiplexing server knows the service',
  },
  idempotent: {
    kind: 'list',
    fixed: true,
    items: { kind: 'string', help: "A method's name" },
    help: 'Methods that are repeated when their connection is lost',
  },
};

export const THRIFT_OPTIONS: Table = {
  nodes: THRIFT_NODES,
  ...TRANSPORT_OPTIONS,
  protocol: {
    kind: 'choice',
    choices: ['binary', 'compact'],
    default: 'binary',
    fixed: true,
    help: "The server's protocol",
  },
  maxMessageBytes: {
    kind: 'integer',
    min: 1,
    default: 256 * 1024 * 1024,
    fixed: true,
    help: 'The largest request or reply',
  },
  int64: {
    kind: 'choice',
    choices: ['bigint', 'string'],
    fixed: true,
    help: "How an i64 comes back from a compiler's module",
  },
  ...METHOD_OPTIONS,
  ping: { kind: 'string', help: 'A method without arguments that proves a connection' },
  session: {
    kind: 'module',
    help: 'Hooks for what a server keeps on each connection',
    fields: {
      open: { kind: 'function', help: 'Runs on each new connection, and gives its state' },
      check: { kind: 'function', help: 'Validates a connection' },
      close: { kind: 'function', help: 'Runs before a connection is closed' },
    },
  },
  ...driverTable({ name: 'thrift', idleTimeoutMs: undefined, maxLifetimeMs: undefined }),
};

/** An idle socket holds a worker on many servers, and only new connections reach new servers behind a balancer. */
const LIFETIMES = { idleTimeoutMs: 10_000, maxLifetimeMs: 300_000 };
/** A login costs something, so its connection is kept for longer. */
const SESSION_LIFETIMES = { idleTimeoutMs: 300_000, maxLifetimeMs: 1_800_000 };

/** Fills in the defaults that depend on other options. */
export function withLifetimes(settings: ThriftSettings): ThriftSettings {
  return {
    ...settings,
    pool: { ...((settings.session ?? settings.auth) ? SESSION_LIFETIMES : LIFETIMES), ...settings.pool },
  };
}
