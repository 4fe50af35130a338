import type { AddressRules } from '../base/address.js';
import { type Spec, type Table, withDefaults } from '../base/spec.js';
import { TLS, type TlsOptions } from '../net/tls-options.js';
import { POOL_OPTIONS, type PoolSettings } from '../pool/options.js';

/** The `addressMap` option of a driver whose servers advertise their own addresses. */
export function addressMapSpec(rules: AddressRules): Spec {
  const address: Spec = { kind: 'address', ...rules, help: 'host:port' };
  return { kind: 'map', keys: address, values: address, default: {}, help: 'Where to reach each advertised address' };
}

/** What every driver takes. */
export interface DriverOptions {
  /** The options of the pool that each node gets. */
  pool?: Partial<PoolSettings>;
  /** A call's deadline, waiting and retries included. Default 30,000. */
  callTimeoutMs?: number;
  tls?: boolean | TlsOptions;
  /** Checks the options but does not connect, for a service that may start later. */
  lazy?: boolean;
  /** Past this much unsent data a call fails at once with `QUEUE_FULL`. Default 256 MiB. */
  maxQueuedBytes?: number;
}

/** `DriverOptions`, checked and with defaults. */
export interface DriverSettings {
  pool: PoolSettings;
  callTimeoutMs: number;
  tls?: TlsOptions;
  lazy: boolean;
  maxQueuedBytes: number;
}

export function driverTable(poolDefaults: Partial<PoolSettings>): Table {
  return {
    pool: { kind: 'object', fields: withDefaults(POOL_OPTIONS, poolDefaults), default: {}, help: "Each node's pool" },
    callTimeoutMs: { kind: 'number', min: 1, default: 30_000, help: "A call's deadline, waiting and retries included" },
    tls: TLS,
    lazy: { kind: 'boolean', default: false, help: 'Do not connect at start-up' },
    maxQueuedBytes: {
      kind: 'integer',
      min: 1,
      max: Number.MAX_SAFE_INTEGER,
      default: 256 * 1024 * 1024,
      help: 'Past this much unsent data a call fails at once',
    },
  };
}
