/** A look at the pool. */
export interface Sample {
  time: number;
  /** Leases ended so far. */
  completed: number;
  /** Connections in use. */
  active: number;
  waiting: number;
}

/** What was measured at one limit. */
interface Reading {
  ms: number;
  count: number;
  /** Connections in use, summed over time. */
  activeMs: number;
  /** Time during which callers were waiting. */
  queuedMs: number;
}

const FIRST_LIMIT = 4;
/** Steps are factors. They grow while they pay, and shrink when they do not. */
const SMALLEST_STEP = 1.1;
const LARGEST_STEP = 2;
/** After a collapse, the first step down is as large as the collapse, up to this. */
const LARGEST_RETREAT = 6;
/** More connections must buy at least this share of their own growth in throughput, so a plateau is left at its start. */
const WORTH = 0.1;
/** A window wants this many leases, and makes do with fewer once it is long. */
const WINDOW_LEASES = 400;
const FEWEST_LEASES = 30;
const SHORT_WINDOW_MS = 100;
const LONG_WINDOW_MS = 200;
/** A raised limit that is still unused after this long is measured as it is. */
const SETTLE_MS = 1000;
/** The share of throughput that failed trials may cost. */
const TRIAL_BUDGET = 0.03;
const LONGEST_REST_WINDOWS = 12;
/** With no queue, only leases that have slowed by this factor suggest that fewer would do better. */
const SLOWDOWN = 1.5;

const empty = (): Reading => ({ ms: 0, count: 0, activeMs: 0, queuedMs: 0 });
const logRatio = (a: Reading, b: Reading): number => Math.log(a.count / a.ms / (b.count / b.ms));
/** The standard error of that ratio, if leases end at random. */
const noise = (a: Reading, b: Reading): number => Math.sqrt(1 / a.count + 1 / b.count);

/**
 * Finds the limit past which a server gets no faster. It holds the best one known, and now and then tries one above
 * or below. Like a gradient limiter it follows the slope, but it compares two fresh readings: Vegas's remembered
 * no-load latency goes wrong when the server or the mix of calls changes. Pure: it has no clock and no timer.
 */
export class AutoSize {
  /** The limit to apply now: the best, or one on trial. */
  limit: number;
  best: number;
  #min = 1;
  #max = 1;
  #step = LARGEST_STEP;
  #direction = 1;
  #restWindows = 0;
  /** The recent past at the best limit. */
  #baseline: Reading | undefined;
  #window = empty();
  #last: Sample | undefined;
  /** Set while the last change of limit has yet to take effect. */
  #settling: Sample | undefined;
  #quickestLeaseMs = Infinity;

  constructor(min: number, max: number) {
    this.limit = this.best = FIRST_LIMIT;
    this.bound(min, max);
  }

  bound(min: number, max: number): void {
    this.#min = Math.max(min, 1);
    this.#max = max;
    if (this.#clamp(this.best) === this.best && this.#clamp(this.limit) === this.limit) return;
    this.limit = this.best = this.#clamp(this.best);
    this.#baseline = undefined;
    this.#window = empty();
  }

  observe(sample: Sample): void {
    const last = this.#last ?? sample;
    this.#last = sample;
    if (this.#settling !== undefined) return this.#settle(this.#settling, sample);
    const window = this.#window;
    const ms = sample.time - last.time;
    window.ms += ms;
    window.count += sample.completed - last.completed;
    window.activeMs += sample.active * ms;
    if (sample.waiting > 0) window.queuedMs += ms;
    // Time with nothing to do says nothing about the server.
    if (sample.active === 0 && sample.waiting === 0) this.#window = empty();
    if (!this.#isTelling(window, sample.active)) return;
    this.#window = empty();
    if (this.limit === this.best || this.#baseline === undefined) this.#review(window);
    else this.#judge(window, this.#baseline);
  }

  #isTelling({ ms, count }: Reading, active: number): boolean {
    if (ms < SHORT_WINDOW_MS) return false;
    if (count >= Math.max(ms >= LONG_WINDOW_MS ? FEWEST_LEASES : WINDOW_LEASES, 2 * active)) return true;
    // A collapse shows in the leases that did not end, so there is no need to wait for them.
    const expected = this.#baseline === undefined ? 0 : (this.#baseline.count / this.#baseline.ms) * ms;
    return ms >= LONG_WINDOW_MS && count > 0 && expected >= Math.max(FEWEST_LEASES, 2 * active, 3 * count);
  }

  /** Waits for the pool to reach the limit, and then for one lease's time. */
  #settle(began: Sample, sample: Sample): void {
    const reached = sample.active === this.limit || (sample.waiting === 0 && sample.active < this.limit);
    if (!reached && sample.time - began.time < SETTLE_MS) this.#settling = { ...began, completed: sample.completed };
    else if (sample.completed - began.completed >= sample.active) this.#settling = undefined;
  }

  /** A window at the best limit has ended. */
  #review(window: Reading): void {
    const past = this.#baseline;
    const saturated = window.queuedMs >= window.ms / 2;
    if (past !== undefined && Math.abs(logRatio(window, past)) > 0.15 + 3 * noise(window, past)) {
      // The server or the load has changed.
      const fall = Math.exp(logRatio(past, window));
      if (saturated && fall > LARGEST_STEP) return this.#retreat(fall);
      this.#baseline = window;
      this.#step = LARGEST_STEP ** 0.5;
      this.#direction = fall > 1 ? -1 : 1;
      this.#restWindows = 0;
    } else {
      const { ms, count } = past ?? empty();
      this.#baseline = { ...window, ms: window.ms + ms * 0.7, count: window.count + count * 0.7 };
    }
    // Little's law gives the mean lease without a clock reading for each.
    const leaseMs = window.activeMs / window.count;
    this.#quickestLeaseMs = Math.min(this.#quickestLeaseMs, leaseMs);
    if (saturated) {
      if (this.#restWindows-- <= 0) this.#try(this.best);
    } else if (leaseMs > SLOWDOWN * this.#quickestLeaseMs) {
      this.#step = Math.min(leaseMs / this.#quickestLeaseMs, LARGEST_RETREAT);
      this.#direction = -1;
      // Forgotten by halves, so that one unlucky trial is not the last.
      this.#quickestLeaseMs = Math.sqrt(this.#quickestLeaseMs * leaseMs);
      this.#baseline = { ...window, queuedMs: 0 };
      this.#try(Math.min(this.best, window.activeMs / window.ms));
    }
  }

  /** A window at a limit on trial has ended. */
  #judge(trial: Reading, baseline: Reading): void {
    const gain = logRatio(trial, baseline);
    const doubt = noise(trial, baseline);
    // Where nobody was waiting, a lower limit makes callers wait, so it must be clearly faster.
    const needed = baseline.queuedMs === 0 ? 2 * doubt : WORTH * Math.log(this.limit / this.best) + doubt / 4;
    if (gain > needed) {
      this.best = this.limit;
      this.#baseline = trial;
      this.#step = Math.min(this.#step ** 1.5, LARGEST_STEP);
      // Only a clear win is followed up at once: a lucky one would run away with the limit.
      if (gain > needed + doubt && trial.queuedMs >= trial.ms / 2) this.#try(this.best);
      return;
    }
    const settled = this.#step === SMALLEST_STEP;
    this.#restWindows = settled ? Math.min(Math.floor(-gain / TRIAL_BUDGET), LONGEST_REST_WINDOWS) : 0;
    this.#step = Math.max(Math.min(this.#step, LARGEST_STEP) ** 0.75, SMALLEST_STEP);
    this.#direction = -this.#direction;
    this.#apply(this.best);
  }

  /** After a collapse a reading takes too long to wait for, and climbing back is quick. */
  #retreat(fall: number): void {
    this.best = this.#clamp(Math.round(this.best / Math.min(fall, LARGEST_RETREAT)));
    this.#baseline = undefined;
    this.#step = LARGEST_STEP;
    this.#direction = -1;
    this.#restWindows = 0;
    this.#apply(this.best);
  }

  #try(from: number): void {
    const next = (): number => {
      const whole = Math.round(from);
      const far = Math.round(from * this.#step ** this.#direction);
      return this.#clamp(far === whole ? whole + this.#direction : far);
    };
    if (next() === this.best) this.#direction = -this.#direction;
    this.#apply(next());
  }

  #apply(limit: number): void {
    if (limit !== this.limit) this.#settling = this.#last;
    this.limit = limit;
  }

  #clamp(limit: number): number {
    return Math.min(Math.max(limit, this.#min), this.#max);
  }
}
