import { Histogram } from '../metrics/histogram.js';
import type { MonitoredStats } from '../types.js';

/** Five minutes, at one a second. */
const POINTS = 300;
/** Active, idle, waiting, the limit, and three percentiles of the wait. */
const FIELDS = 7;
const PERCENTILES = [0.5, 0.95, 0.99];

const scratch = new Histogram();

/** The recent past of one service or node, in a ring of fixed size. Points are numbered by the second that they were taken in. */
export class Series {
  /** The number of its first point. */
  readonly #first: number;
  readonly #values = new Float32Array(POINTS * FIELDS);
  #next: number;
  readonly #waitsBefore: Histogram;

  constructor(first: number, waits: Histogram) {
    this.#first = this.#next = first;
    this.#waitsBefore = new Histogram().add(waits);
  }

  /** `waits` are all there have ever been, and are left out if nobody has borrowed since the last point. */
  add({ active, idle, waiting, limit }: MonitoredStats, waits: Histogram | undefined): void {
    const since = waits && scratch.clear().add(waits).add(this.#waitsBefore, -1);
    if (since) this.#waitsBefore.add(since);
    const [p50, p95, p99] = PERCENTILES.map((share) => since?.percentile(share) ?? Number.NaN) as [
      number,
      number,
      number,
    ];
    this.#values.set([active, idle, waiting, limit, p50, p95, p99], (this.#next++ % POINTS) * FIELDS);
  }

  /** The points from this number on, each led by its time. */
  from(wanted: number, clock: Clock): number[][] {
    const points: number[][] = [];
    for (let index = Math.max(wanted, this.#first, this.#next - POINTS); index < this.#next; index++) {
      const at = (index % POINTS) * FIELDS;
      const values = Array.from(this.#values.subarray(at, at + FIELDS), (value) => Math.round(value * 1000) / 1000);
      points.push([clock.timeOf(index), ...values]);
    }
    return points;
  }
}

/** When each point was taken, for all series. */
export class Clock {
  /** The number of the next point. */
  next = 0;
  readonly #times = new Float64Array(POINTS);

  tick(): void {
    this.#times[this.next++ % POINTS] = Date.now();
  }

  timeOf(index: number): number {
    return this.#times[index % POINTS] as number;
  }
}
