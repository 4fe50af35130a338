import type { Operation } from '../driver/calls.js';
import { notRun } from '../rows/schemas.js';

/** A request that must come before an operation's own. It shares the operation's time, but does not count as sending it. */
export class Prelude implements Operation {
  readonly #operation: Operation;

  constructor(operation: Operation) {
    this.#operation = operation;
  }

  get done(): boolean {
    return this.#operation.done;
  }

  get onAbandon(): Operation['onAbandon'] {
    return this.#operation.onAbandon;
  }

  set onAbandon(letGo: Operation['onAbandon']) {
    this.#operation.onAbandon = letGo;
  }

  remainingMs(): number {
    return this.#operation.remainingMs();
  }

  sent(): void {}

  requeued(error: unknown): void {
    this.#operation.requeued(notRun(error));
  }
}
