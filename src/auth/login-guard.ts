import { backoffMs, later, now } from '../base/time.js';
import { authFailed } from './mechanism.js';

const FIRST_HOLD_MS = 40_000;
const LONGEST_HOLD_MS = 15 * 60_000;

/**
 * Keeps wrong credentials from locking their account. Until they are known to work, logins go one at a time,
 * and after a refusal none goes for a while. Not for ever: a server whose directory is down refuses good ones too.
 */
export class LoginGuard {
  /** The last verdict on these credentials was good. */
  proven = false;
  #underWay: Promise<void> | undefined;
  #refusal: Error | undefined;
  #refusals = 0;
  #heldUntil = 0;

  /** Runs a login, which reports its verdict to `accepted` or `refused`. Others wait up to `patienceMs` for that. */
  async attempt<Result>(patienceMs: number, login: () => Promise<Result>): Promise<Result> {
    while (this.#underWay !== undefined) await this.#underWay;
    if (this.#refusal !== undefined && now() < this.#heldUntil) {
      const seconds = Math.ceil((this.#heldUntil - now()) / 1000);
      const why = `so that the account is not locked, these credentials are not tried again for ${seconds} s`;
      throw authFailed(`${this.#refusal.message} (${why})`);
    }
    if (this.proven) return login();
    const outcome = login();
    await (this.#underWay = settledOrLate(outcome, patienceMs));
    this.#underWay = undefined;
    return outcome;
  }

  accepted(): void {
    this.proven = true;
    this.#refusal = undefined;
    this.#refusals = 0;
  }

  refused(error: Error): void {
    this.proven = false;
    this.#refusal = error;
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
