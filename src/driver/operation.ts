import { MillpondError } from '../base/errors.js';
import type { Priority } from '../base/options.js';
import { later } from '../base/time.js';

/** Whatever holds an operation for the moment, such as a queue, a socket or a pause. */
export interface CancelListener {
  cancelled(reason: unknown): void;
}

/** Work that a driver carries to a server: for one call, for several that were merged, or in the background. */
export abstract class Operation {
  /** Nobody waits for the outcome any more. */
  done = false;
  /** What users called, unless it only prepares for that. Times and exceptions are compared method by method. */
  method: string | undefined;
  priority: Priority | undefined;
  /** It is a write, which must get its connection in order of arrival. */
  ordered: boolean;
  #reason: unknown = undefined;
  #listener: CancelListener | undefined = undefined;

  constructor(like?: Pick<Operation, 'method' | 'priority' | 'ordered'>) {
    this.method = like?.method;
    this.priority = like?.priority;
    this.ordered = like?.ordered ?? false;
  }

  /** Why it is `done`. */
  get reason(): unknown {
    return this.#reason === undefined ? new MillpondError('LEASE_ENDED', 'nobody waits for the outcome') : this.#reason;
  }

  abstract remainingMs(): number;

  /** Its request is going out. */
  sent(_node: string): void {}

  /** The attempt failed, and it waits for another. A time-out will name this error. */
  requeued(_error: unknown): void {}

  /** Replaces the last listener. One that comes too late is told at once, so no cancellation is missed. */
  onCancel(listener: CancelListener): void {
    if (this.done) listener.cancelled(this.reason);
    else this.#listener = listener;
  }

  cancel(reason: unknown): void {
    if (this.done) return;
    const listener = this.#listener;
    this.done = true;
    this.#reason = reason;
    this.#listener = undefined;
    listener?.cancelled(reason);
  }
}

/** Rejects as soon as the operation is cancelled. */
export function pause(operation: Operation, delayMs: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = later(delayMs, resolve);
    operation.onCancel({
      cancelled(reason) {
        clearTimeout(timer);
        reject(reason);
      },
    });
  });
}
