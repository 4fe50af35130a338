/** How long the newest go first before order of arrival is tried again. It doubles with each trial that fails. */
const FIRST_PERIOD_MS = 500;
const LONGEST_PERIOD_MS = 4000;
/** A trial serves callers who are about to expire, so it may spend only this share of the period's leases. */
const TRIAL_BUDGET = 0.02;
const LEAST_GROWTH = 2;

/**
 * Decides which end of a line is served. In a line that is longer than its callers' deadline, order of arrival gives
 * every lease to a caller with no time left to use it, so the newest go first. That starves looping callers, whose
 * time-outs would then keep it so for ever: hence the trials. Pure: it has no clock and no timer.
 */
export class Overload {
  #mode: 'oldestFirst' | 'newestFirst' | 'trial' = 'oldestFirst';
  #modeSince = 0;
  /** Callers served in this mode. */
  #served = 0;
  #periodMs = FIRST_PERIOD_MS;
  /** The length at which a trial has failed. */
  #tooLong = 0;
  #timedOutAt = -Infinity;
  #servedSinceTimeout = false;
  /** How long the last caller to time out had waited. */
  #patienceMs = 0;

  get newestFirst(): boolean {
    return this.#mode === 'newestFirst';
  }

  /** The oldest caller, who came at `since`, has timed out. */
  timedOut(since: number, time: number): void {
    const isRepeat = since <= Math.ceil(this.#timedOutAt);
    // One impatient caller is no overload, and nor is a server that has stopped.
    if (this.#mode === 'oldestFirst' && isRepeat && this.#servedSinceTimeout) this.#enter('newestFirst', time);
    if (!isRepeat) this.#periodMs = FIRST_PERIOD_MS;
    this.#timedOutAt = time;
    this.#servedSinceTimeout = false;
    this.#patienceMs = time - since;
  }

  /** A caller was served, and `length` are left. */
  served(length: number, time: number): void {
    this.#served++;
    this.#servedSinceTimeout = true;
    const elapsedMs = time - this.#modeSince;
    if (this.#mode === 'newestFirst' && elapsedMs >= this.#periodMs) this.#review(length, elapsedMs, time);
    else if (this.#mode === 'trial' && length > this.#tooLong) {
      this.#periodMs = Math.min(2 * this.#periodMs, LONGEST_PERIOD_MS);
      this.#enter('newestFirst', time);
    } else if (this.#mode === 'trial' && elapsedMs > this.#patienceMs) {
      this.#timedOutAt = -Infinity;
      this.#enter('oldestFirst', time);
    }
  }

  #review(length: number, elapsedMs: number, time: number): void {
    if (time - this.#timedOutAt > this.#patienceMs) return this.#enter('oldestFirst', time);
    // A line that cannot be served within its callers' patience needs no trial.
    const fits = length <= (this.#served / elapsedMs) * this.#patienceMs;
    this.#tooLong = length + LEAST_GROWTH + TRIAL_BUDGET * this.#served;
    this.#enter(fits ? 'trial' : 'newestFirst', time);
  }

  #enter(mode: 'oldestFirst' | 'newestFirst' | 'trial', time: number): void {
    this.#mode = mode;
    this.#modeSince = time;
    this.#served = 0;
  }
}
