/** Upper bounds of the buckets. The first counts borrows that did not wait at all. */
export const BOUNDS_MS = [0, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

const LIMITS = Float64Array.of(...BOUNDS_MS, Infinity);
const SUM = LIMITS.length;

/** Counts of durations. Recording is a few comparisons and two additions. */
export class Histogram {
  /** A count per bucket, then the sum. */
  readonly #cells = new Float64Array(SUM + 1);

  record(ms: number): void {
    let bucket = 0;
    while (ms > (LIMITS[bucket] as number)) bucket++;
    (this.#cells[bucket] as number)++;
    (this.#cells[SUM] as number) += ms;
  }

  /** One count per bound, and a last one for everything above. */
  get counts(): Float64Array {
    return this.#cells.subarray(0, SUM);
  }

  get sumMs(): number {
    return this.#cells[SUM] as number;
  }

  add(other: Histogram, factor = 1): this {
    for (let cell = 0; cell <= SUM; cell++) (this.#cells[cell] as number) += factor * (other.#cells[cell] as number);
    return this;
  }

  /** Estimated within its bucket, as Prometheus does. NaN if nothing was recorded. */
  percentile(share: number): number {
    const { counts } = this;
    let rank = share * counts.reduce((total, amount) => total + amount);
    for (let bucket = 0; rank > 0 && bucket < SUM; bucket++) {
      const amount = counts[bucket] as number;
      const low = BOUNDS_MS[bucket - 1] ?? 0;
      if (rank <= amount) return low + ((BOUNDS_MS[bucket] ?? low) - low) * (rank / amount);
      rank -= amount;
    }
    return Number.NaN;
  }
}
