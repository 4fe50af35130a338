import { now } from '../base/time.js';

/** What each new call, and each second, adds to the budget. */
const EARNED_PER_CALL = 0.1;
const EARNED_PER_SECOND = 1;

/** Holds repeats to a reserve plus a tenth of the traffic, so that they cannot multiply an overload. */
export class RetryBudget {
  #spent = 0;
  #calls = 0;
  #time = now();

  /** Takes one repeat from the budget, if it can. `calls` is the running total of calls accepted. */
  spend(calls: number, reserve: number): boolean {
    const time = now();
    const earned = (calls - this.#calls) * EARNED_PER_CALL + ((time - this.#time) / 1000) * EARNED_PER_SECOND;
    this.#spent = Math.max(0, this.#spent - earned);
    this.#calls = calls;
    this.#time = time;
    if (this.#spent + 1 > reserve) return false;
    this.#spent++;
    return true;
  }
}
