import type { Meter, PoolEvent } from '../base/events.js';
import { now } from '../base/time.js';
import { Activity } from './activity.js';
import { Timings } from './metrics/timings.js';
import { LOOK_BACK_MS, statusOf } from './status.js';
import type { Health, Monitored, MonitoredStats, ServiceHealth, ServiceStatus } from './types.js';

/** A pool to monitor. */
export interface Source {
  readonly name: string;
  /** `/health` lists it, but does not fail for it. */
  readonly lazy: boolean;
  readonly pool: Monitored;
}

/** A service's figures and its state, as of one moment. */
export type Snapshot = MonitoredStats & ServiceStatus;

/** One pool, cluster or driver's client, with what the monitors know of it. */
export class MonitoredService {
  readonly name: string;
  readonly pool: Monitored;
  lazy: boolean;
  readonly activity: Activity;
  readonly #owner: Pick<Health, 'phase'>;
  readonly #undo: (() => void)[] = [];
  #timings: Timings | undefined;

  constructor({ name, lazy, pool }: Source, owner: Pick<Health, 'phase'>) {
    this.name = name;
    this.lazy = lazy;
    this.pool = pool;
    this.activity = new Activity(pool.stats(), now(), LOOK_BACK_MS);
    this.#owner = owner;
  }

  /** Its durations, which are measured from the first call of this. */
  timings(): Timings {
    if (this.#timings === undefined) this.measure((this.#timings = new Timings()));
    return this.#timings;
  }

  measure(meter: Meter): void {
    this.onDetach(this.pool.measure(meter));
  }

  note(event: PoolEvent): void {
    this.activity.note(event);
    if (event.type === 'timeout') this.#timings?.vainWaits.record(event.timeoutMs);
  }

  sample(time: number, excused: boolean): void {
    this.activity.sample(this.pool.stats(), time, excused);
  }

  /** The monitors have read this second's figures. */
  endTick(): void {
    this.#timings?.resetPeaks();
    this.#timings?.keepOnly(this.activity.stats.nodes);
  }

  status(stats: MonitoredStats): ServiceStatus {
    return statusOf(this.activity, stats, this.#owner.phase);
  }

  snapshot(): Snapshot {
    const stats = this.pool.stats();
    return { ...stats, ...this.status(stats) };
  }

  health(): ServiceHealth {
    const stats: MonitoredStats = this.pool.stats();
    const { down, nodes } = stats;
    const { state, reason } = this.status(stats);
    return {
      name: this.name,
      healthy: this.#owner.phase === 'running' && !down && state !== 'closed',
      state,
      reason,
      lazy: this.lazy,
      ...(nodes && { nodes: nodes.map(({ node, down, setAside }) => ({ node, healthy: !down, setAside })) }),
    };
  }

  onDetach(undo: () => void): void {
    this.#undo.push(undo);
  }

  /** Leaves the pool as it was before it was monitored. */
  detach(): void {
    for (const undo of this.#undo.splice(0)) undo();
  }
}
