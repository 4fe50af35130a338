import { afterPendingReads, later } from '../../base/time.js';
import type { Operation } from '../../driver/operation.js';

/** A master that takes longer is taken to be out of reach, and reads go on with the ranges that are known. */
const PROMPT_MS = 500;

/** Asks the master whether a table has new ranges, with one request at a time for all the reads that want to know. */
export class RangeCheck {
  /** The last request got no prompt answer, so nobody waits for the next. */
  masterIsSilent = false;
  readonly #ask: () => Promise<boolean>;
  /** Those who came after the last request was sent. */
  readonly #waiting: ((changed: boolean) => void)[] = [];
  #busy = false;

  constructor(ask: () => Promise<boolean>) {
    this.#ask = ask;
  }

  /** By a request that is sent after this call. It never rejects, and takes at most half of the operation's time. */
  hasChanged(operation: Operation): Promise<boolean> {
    return new Promise((resolve) => {
      const patienceMs = operation.remainingMs() / 2;
      if (this.masterIsSilent) resolve(false);
      else this.#waiting.push(resolve);
      // The longest wait is for the request under way, and then for its own.
      if (patienceMs < 2 * PROMPT_MS) later(patienceMs, () => afterPendingReads(() => resolve(false)));
      if (!this.#busy) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    this.#busy = true;
    do {
      const asking = this.#waiting.splice(0);
      let isOver = false;
      const giveUp = (): void => {
        if (isOver) return;
        this.masterIsSilent = true;
        for (const resolve of [...asking, ...this.#waiting.splice(0)]) resolve(false);
      };
      const timer = later(PROMPT_MS, () => afterPendingReads(giveUp));
      try {
        const changed = await this.#ask();
        this.masterIsSilent = false;
        for (const resolve of asking) resolve(changed);
      } catch {
        giveUp();
      }
      isOver = true;
      clearTimeout(timer);
    } while (this.#waiting.length > 0);
    this.#busy = false;
  }
}
