import { Histogram } from '../metrics/histogram.js';
import { usableLimit } from '../nodes.js';
import { STATES } from '../states.js';
import type { MonitoredStats, ServiceState } from '../types.js';
import { FIELDS, type Field, MOST_POINTS, type Point } from './report.js';

const scratch = new Histogram();

/** When each point was taken, for all series. */
export class Clock {
  /** The number of the next point. */
  next = 0;
  readonly #times = new Float64Array(MOST_POINTS);

  tick(): void {
    this.#times[this.next++ % MOST_POINTS] = Date.now();
  }

  timeOf(index: number): number {
    return this.#times[index % MOST_POINTS] as number;
  }
}

/** Running totals, of which a point holds the growth. A series keeps them, so `waits` must be a copy. */
export interface Totals {
  ended: number;
  failed: number;
  waits: Histogram;
}

/** The recent past of one service or node, in a ring of fixed size. Its first point has the clock's present number. */
export class Series {
  readonly #clock: Clock;
  readonly #first: number;
  readonly #values = new Float32Array(MOST_POINTS * FIELDS.length);
  #next: number;
  #before: Totals | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#first = this.#next = clock.next - 1;
  }

  add(stats: MonitoredStats, state: ServiceState, totals: Totals): void {
    const before = this.#before ?? totals;
    const seconds = Math.max(this.#clock.timeOf(this.#next) - this.#clock.timeOf(this.#next - 1), 1000) / 1000;
    const rateOf = (key: 'ended' | 'failed'): number => Math.max(totals[key] - before[key], 0) / seconds || 0;
    const waits = scratch.clear().add(totals.waits).add(before.waits, -1);
    const point: Record<Field, number> = {
      state: STATES.indexOf(state),
      active: stats.active,
      idle: stats.idle,
      limit: stats.down ? 0 : usableLimit(stats),
      waiting: stats.waiting,
      served: Math.max(rateOf('ended') - rateOf('failed'), 0),
      failed: rateOf('failed'),
      p50: waits.percentile(0.5),
      p95: waits.percentile(0.95),
      p99: waits.percentile(0.99),
    };
    const values = FIELDS.map((field) => point[field]);
    this.#values.set(values, (this.#next++ % MOST_POINTS) * FIELDS.length);
    this.#before = totals;
  }

  /** The points from this number on. */
  from(wanted: number): Point[] {
    const points: Point[] = [];
    for (let index = Math.max(wanted, this.#first, this.#next - MOST_POINTS); index < this.#next; index++) {
      const at = (index % MOST_POINTS) * FIELDS.length;
      const values = this.#values.subarray(at, at + FIELDS.length);
      points.push([this.#clock.timeOf(index), ...[...values].map((value) => Math.round(value * 1000) / 1000)]);
    }
    return points;
  }
}
