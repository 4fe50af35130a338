/** The estimate is the least of the last one to two windows of this many successes. */
const WINDOW = 16;

/** How long the quick ones among a method's recent successes took. */
export class QuickTimes {
  readonly #byMethod = new Map<string, { count: number; currentMs: number; previousMs: number }>();

  /** 0 until the method has succeeded. */
  of(method: string): number {
    const times = this.#byMethod.get(method);
    return times === undefined ? 0 : Math.min(times.currentMs, times.previousMs);
  }

  record(method: string, tookMs: number): void {
    const times = this.#byMethod.get(method);
    if (times === undefined) this.#byMethod.set(method, { count: 1, currentMs: tookMs, previousMs: Infinity });
    else if (times.count++ % WINDOW === 0) [times.previousMs, times.currentMs] = [times.currentMs, tookMs];
    else if (tookMs < times.currentMs) times.currentMs = tookMs;
  }
}
