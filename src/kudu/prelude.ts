import type { Errand } from '../net/calls.js';
import { notRun } from '../rows/schemas.js';

/** A request that must come before an errand's own. It shares the errand's time, but does not count as sending it. */
export class Prelude implements Errand {
  readonly #errand: Errand;

  constructor(errand: Errand) {
    this.#errand = errand;
  }

  get done(): boolean {
    return this.#errand.done;
  }

  get onAbandon(): Errand['onAbandon'] {
    return this.#errand.onAbandon;
  }

  set onAbandon(letGo: Errand['onAbandon']) {
    this.#errand.onAbandon = letGo;
  }

  remainingMs(): number {
    return this.#errand.remainingMs();
  }

  sent(): void {}

  requeued(error: unknown): void {
    this.#errand.requeued(notRun(error));
  }
}
