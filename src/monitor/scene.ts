import type { Timings } from './metrics/timings.js';
import type { Alert, Health, Monitor, Monitored, MonitoredStats, Monitoring } from './types.js';

/** One monitored pool. */
export interface Source {
  readonly name: string;
  readonly lazy: boolean;
  readonly pool: Monitored;
}

/** What the built-in monitors of one list share. */
export interface Scene {
  readonly sources: readonly Source[];
  readonly phase: Health['phase'];
  health(): Health;
  alerts(): Alert[];
  /** Each source's durations, in order. They are measured from the first call of this. */
  timings(): readonly Timings[];
}

/** A built-in monitor. */
export interface Part extends Monitor {
  /** Each second, changed or not, with each source's figures in order. */
  onTick?(stats: readonly MonitoredStats[]): void;
  alerts?(): Alert[];
  url?: string | undefined;
  handler?: Monitoring['handler'];
}
