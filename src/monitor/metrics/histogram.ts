/** Upper bounds of the buckets that are exported. The first counts borrows that did not wait at all. */
export const BOUNDS_MS = [0, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

/** Each exported bucket is kept as this many, so that the page's percentiles are close. */
const SPLIT = 4;

const LIMITS = Float64Array.of(
  0,
  ...BOUNDS_MS.slice(1).flatMap((high, index) => {
    const step = (high - (BOUNDS_MS[index] as number)) / SPLIT;
    return Array.from({ length: SPLIT }, (_, part) => high - step * (SPLIT - 1 - part));
  }),
  Infinity,
);
const SUM = LIMITS.length;

/** Counts of durations. Recording is a few comparisons and two additions. */
export class Histogram {
  /** The longest duration since this was last set to 0. It keeps a percentile from passing what was really seen. */
  peakMs = 0;
  /** A count per bucket, then the sum. */
  readonly #cells = new Float64Array(SUM + 1);
  /** A duration is mostly much like the one before, so the search starts where that one went. */
  #last = 1;

  record(ms: number): void {
    let bucket = 0;
    if (ms > 0) {
      bucket = this.#last;
      while (ms > (LIMITS[bucket] as number)) bucket++;
      while (ms <= (LIMITS[bucket - 1] as number)) bucket--;
      this.#last = bucket;
      if (ms > this.peakMs) this.peakMs = ms;
      (this.#cells[SUM] as number) += ms;
    }
    (this.#cells[bucket] as number)++;
  }

  get sumMs(): number {
    return this.#cells[SUM] as number;
  }

  /** How many were within each of `BOUNDS_MS`, and then how many there were in all. */
  cumulative(): number[] {
    const totals: number[] = [];
    for (let bucket = 0, total = 0; bucket < SUM; bucket++) {
      total += this.#cells[bucket] as number;
      if (bucket % SPLIT === 0 || bucket === SUM - 1) totals.push(total);
    }
    return totals;
  }

  add(other: Histogram, factor = 1): this {
    for (let cell = 0; cell <= SUM; cell++) (this.#cells[cell] as number) += factor * (other.#cells[cell] as number);
    if (factor > 0) this.peakMs = Math.max(this.peakMs, other.peakMs);
    return this;
  }

  clear(): this {
    this.#cells.fill(0);
    this.peakMs = 0;
    return this;
  }

  /** Estimated within its bucket, as Prometheus does. NaN if nothing was recorded. */
  percentile(share: number): number {
    let rank = 0;
    for (let bucket = 0; bucket < SUM; bucket++) rank += this.#cells[bucket] as number;
    rank *= share;
    for (let bucket = 0; rank > 0 && bucket < SUM; bucket++) {
      const amount = this.#cells[bucket] as number;
      const low = LIMITS[bucket - 1] ?? 0;
      const high = Math.min(LIMITS[bucket] as number, Math.max(this.peakMs, low));
      if (rank <= amount) return low + (high - low) * (rank / amount);
      rank -= amount;
    }
    return Number.NaN;
  }
}
