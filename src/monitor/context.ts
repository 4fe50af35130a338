import type { PoolEvent } from '../base/events.js';
import type { MonitoredService } from './service.js';
import type { Alert, Health, Logger, Monitoring } from './types.js';

/** What the built-in monitors of one list share. */
export interface MonitorContext {
  /** The present services. A reload may change them. */
  readonly services: readonly MonitoredService[];
  readonly log: Logger;
  health(): Health;
  alerts(): Alert[];
  /** The latest alerts that are over, oldest first. */
  resolvedAlerts(): Alert[];
}

/** Runs a part of one monitor, and logs the first thing that any of them throws or rejects with. */
export type Guard = (hook: string, work: () => unknown) => Promise<void>;

/** A built-in monitor at work. */
export interface BuiltInMonitor {
  /** For each service that is there at the start, and each that comes later. */
  onAdd?(service: MonitoredService): void;
  onRemove?(service: MonitoredService): void;
  onEvent?(event: PoolEvent, service: MonitoredService): void;
  /** Each second, once every service's `activity` has been sampled. `stalledMs` is 0 unless this process stood still. */
  onTick?(stalledMs: number): void;
  close?(): unknown;
  alerts?(): Alert[];
  resolvedAlerts?(): Alert[];
  url?: string | undefined;
  handler?: Monitoring['handler'];
}
