import { branchAll } from '../driver/branches.js';
import { notRun } from '../driver/errors.js';
import type { Operation } from '../driver/operation.js';

/**
 * Requests that were given up but may still reach the server, by tablet or container. A later write there first sends a
 * fence for each: a request after which the server can no longer run the stray.
 */
export class Strays<Stray> {
  readonly #byPlace = new Map<string, Set<Stray>>();

  add(place: string, stray: Stray): void {
    this.#byPlace.set(place, (this.#byPlace.get(place) ?? new Set<Stray>()).add(stray));
  }

  has(place: string): boolean {
    return this.#byPlace.has(place);
  }

  /** For a place that no longer exists. */
  forget(place: string): void {
    this.#byPlace.delete(place);
  }

  /** Each write sends fences of its own, within its own deadline, so `send` must be safe to repeat. */
  async fence(
    place: string,
    operation: Operation,
    send: (stray: Stray, operation: Operation) => Promise<unknown>,
  ): Promise<void> {
    const strays = this.#byPlace.get(place) ?? new Set();
    await branchAll(operation, [...strays], async (stray, one) => {
      await send(stray, one).catch((error) => Promise.reject(notRun(error)));
      if (strays.delete(stray) && strays.size === 0 && this.#byPlace.get(place) === strays) this.forget(place);
    });
  }
}
