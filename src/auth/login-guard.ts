import { messageOf } from '../base/errors.js';
import { backoffMs, LONGEST_MS, later, now } from '../base/time.js';
import { authFailed } from './mechanism.js';

const FIRST_HOLD_MS = 40_000;
const LONGEST_HOLD_MS = 15 * 60_000;

/**
 * Keeps wrong credentials from locking their account. Until they are known to work, logins go one at a time,
 * and after a refusal none goes for a while. Not for ever: a server whose directory is down refuses good ones too.
 */
export class LoginGuard {
  /** The last verdict on these credentials was good. */
  #proven = false;
  #underWay: Promise<void> | undefined;
  #refusal = '';
  #refusals = 0;
  #heldUntil = -Infinity;

  /** Runs a login. If it is the one that tries the credentials out, others wait up to `patienceMs` for the verdict. */
  attempt<Result>(
    login: () => Promise<Result>,
    isRefusal: (error: unknown) => boolean,
    patienceMs: number = LONGEST_MS,
  ): Promise<Result> {
    if (this.#proven) return this.#judge(login(), isRefusal);
    if (this.#underWay !== undefined) return this.#underWay.then(() => this.attempt(login, isRefusal, patienceMs));
    const seconds = Math.ceil((this.#heldUntil - now()) / 1000);
    if (seconds > 0) {
      const why = `so that the account is not locked, these credentials are not tried again for ${seconds} s`;
      return Promise.reject(authFailed(`${this.#refusal} (${why})`));
    }
    const outcome = this.#judge(login(), isRefusal);
    this.#underWay = settledOrLate(outcome, patienceMs).then(() => (this.#underWay = undefined));
    return outcome;
  }

  #judge<Result>(outcome: Promise<Result>, isRefusal: (error: unknown) => boolean): Promise<Result> {
    return outcome.then(this.#accepted, (error) => {
      if (isRefusal(error)) this.#refused(error);
      throw error;
    });
  }

  readonly #accepted = <Result>(result: Result): Result => {
    this.#proven = true;
    this.#refusals = 0;
    return result;
  };

  #refused(error: unknown): void {
    this.#proven = false;
    this.#refusal = messageOf(error);
    // Logins that were under way together count once.
    if (now() >= this.#heldUntil) this.#heldUntil = now() + backoffMs(++this.#refusals, FIRST_HOLD_MS, LONGEST_HOLD_MS);
  }
}

function settledOrLate(promise: Promise<unknown>, delayMs: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = later(delayMs, resolve);
    const settled = (): void => resolve(clearTimeout(timer));
    promise.then(settled, settled);
  });
}

const guards = new WeakMap<object, Map<string, LoginGuard>>();

/** One for each node, so that a node that is set up wrongly does not shut us out of the others. */
export function guardFor(credentials: object, node: string): LoginGuard {
  const byNode = guards.get(credentials) ?? new Map<string, LoginGuard>();
  const guard = byNode.get(node) ?? new LoginGuard();
  guards.set(credentials, byNode.set(node, guard));
  return guard;
}
