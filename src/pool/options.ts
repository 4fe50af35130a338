import type { Spec, Table } from '../base/spec.js';

/** A pool's options with their defaults filled in. `Infinity` means off. */
export interface PoolSettings {
  /** Appears in errors, events and metrics. */
  name: string;
  /** Connections kept open. Default 0. */
  min: number;
  /** Most connections, counting those being opened or closed. Default 10. */
  max: number;
  /** Spare connections opened ahead. Default 0. */
  minIdle: number;
  /** Idle connections above this are closed. Follows `max` by default. */
  maxIdle: number;
  /** A caller's whole wait, connecting and validating included. Default 5000. */
  acquireTimeoutMs: number;
  /** Closes connections idle this long. Default 300,000. */
  idleTimeoutMs: number;
  /** Leases that one connection carries at once. Default 1. */
  concurrency: number;
  /** Which idle connection goes first. Default `lifo`. */
  order: 'lifo' | 'fifo';
  /** Callers beyond this are refused at once. Default 1,000,000. */
  maxWaiting: number;
  /** Grows once waiting callers exceed this share of the size, or one has waited 50 ms. Default 0. */
  growAboveWaitRatio: number;
  /** Connects under way at once. Default 4. */
  maxCreating: number;
  /** Failed connects in a row before callers are told. Default 3. */
  createAttempts: number;
  createTimeoutMs: number;
  validateTimeoutMs: number;
  destroyTimeoutMs: number;
  /** Validates on borrow after this long unused; 0 means every borrow. Default 500. */
  validateAfterIdleMs: number;
  /** Validates, off the caller's path, before reuse. */
  validateOnReturn: boolean;
  /** Validates idle connections this often. */
  keepaliveMs: number;
  /** Retires a connection between leases at this age, up to 10 % early. */
  maxLifetimeMs: number;
  /** Retires a connection after this many leases, up to 10 % early. */
  maxUses: number;
  /** Reports a lease held this long. Default 60,000. */
  leakAfterMs: number;
  /** Shows where leases were taken, in leak reports and time-outs. */
  captureStacks: boolean;
  /** Finds the best limit between `min` and `max` by measuring. */
  autoSize: boolean;
}

const count = (min: number, fallback: number, help: string): Spec => ({
  kind: 'integer',
  min,
  default: fallback,
  help,
});
const duration = (fallback: number, help: string): Spec => ({ kind: 'number', min: 1, default: fallback, help });
const optional = (spec: Spec): Spec => ({ ...spec, off: true }) as Spec;
const flag = (help: string): Spec => ({ kind: 'boolean', default: false, help });

export const POOL_OPTIONS = {
  name: { kind: 'string', default: 'pool', fixed: true, help: 'Appears in errors, events and metrics' },
  min: { kind: 'integer', min: 0, atMost: 'max', default: 0, help: 'Connections kept open' },
  max: count(1, 10, 'Most connections, counting those being opened or closed'),
  minIdle: { kind: 'integer', min: 0, atMost: 'maxIdle', default: 0, help: 'Spare connections opened ahead' },
  maxIdle: optional(count(0, Infinity, 'Idle connections above this are closed')),
  acquireTimeoutMs: duration(5000, "A caller's whole wait, connecting and validating included"),
  idleTimeoutMs: optional(duration(300_000, 'Close connections idle this long')),
  concurrency: count(1, 1, 'Leases that one connection carries at once'),
  order: { kind: 'choice', choices: ['lifo', 'fifo'], default: 'lifo', help: 'Which idle connection goes first' },
  maxWaiting: optional(count(0, 1_000_000, 'Callers beyond this are refused at once')),
  growAboveWaitRatio: {
    kind: 'number',
    min: 0,
    default: 0,
    help: 'Grow once waiting callers exceed this share of the size',
  },
  maxCreating: count(1, 4, 'Connects under way at once'),
  createAttempts: count(1, 3, 'Failed connects in a row before callers are told'),
  createTimeoutMs: duration(3000, 'Time allowed for one connect'),
  validateTimeoutMs: duration(1000, 'Time allowed for one validation or reset'),
  destroyTimeoutMs: duration(3000, 'Time allowed for closing one connection'),
  validateAfterIdleMs: {
    kind: 'number',
    min: 0,
    off: true,
    default: 500,
    help: 'Validate on borrow after this long unused',
  },
  validateOnReturn: flag('Validate before reuse'),
  keepaliveMs: optional(duration(Infinity, 'Validate idle connections this often')),
  maxLifetimeMs: optional(duration(Infinity, 'Retire a connection at this age')),
  maxUses: optional(count(1, Infinity, 'Retire a connection after this many leases')),
  leakAfterMs: optional(duration(60_000, 'Report a lease held this long')),
  captureStacks: flag('Show where leases were taken, in leak reports and time-outs'),
  autoSize: flag('Find the best limit between min and max by measuring'),
} satisfies Record<keyof PoolSettings, Spec>;

export const HOOKS: Table = {
  create: { kind: 'function', required: true, help: 'Opens a connection' },
  destroy: { kind: 'function', help: 'Closes a connection' },
  validate: { kind: 'function', help: 'Checks a connection' },
  reset: { kind: 'function', help: 'Cleans up a connection whose work has thrown' },
};

export const CLOSE_OPTIONS: Table = {
  timeoutMs: { kind: 'number', min: 0, default: 10_000, help: 'Time allowed for accepted callers to finish' },
};
