import { isTimeout, now } from '../base/time.js';
import type { Call } from './call.js';

/** A guess is good for this long after the last time-out that bore it out. */
const FRESH_MS = 1000;

/** A signal does not say when it will time out. While signals are timing out, others are taken to last as long. */
export class SignalDeadlines {
  #lastedMs = 0;
  #seenAt = -Infinity;
  #watchedAt = -Infinity;

  timedOut(startedAt: number): void {
    this.#seenAt = now();
    this.#lastedMs = this.#seenAt - startedAt;
  }

  /** When the call's caller will give up, as far as can be told. */
  dueAt(call: Call, time: number): number {
    if (call.signal === undefined || time - this.#seenAt > FRESH_MS) return call.deadline;
    const guess = call.acceptedAt + this.#lastedMs;
    // One that has outlived the guess has a signal of another kind.
    return guess < time ? call.deadline : Math.min(guess, call.deadline);
  }

  /** Failing calls early leaves none to time out, so now and then the signal of one is watched to its end. */
  watch({ signal, acceptedAt }: Call): void {
    if (signal === undefined || now() - this.#watchedAt < FRESH_MS / 4) return;
    this.#watchedAt = now();
    const aborted = (): void => {
      if (isTimeout(signal.reason)) this.timedOut(acceptedAt);
    };
    signal.addEventListener('abort', aborted, { once: true, signal: AbortSignal.timeout(Math.ceil(this.#lastedMs)) });
  }
}
