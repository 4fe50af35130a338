import { MillpondError } from '../base/errors.js';
import type { Operation } from './calls.js';
import { type Exchange, Link } from '../net/link.js';

interface Question<Reply> extends Exchange {
  answer(reply: Reply): void;
}

/** A link whose replies come as promises, for protocols that carry many requests at once and ignore late replies. */
export class AskingLink<Reply> extends Link<Question<Reply>> {
  /** Rejects if the link ends, or if the operation's callers go first. */
  ask(id: number, bytes: Uint8Array, operation?: Operation): Promise<Reply> {
    return new Promise((answer, fail) => {
      if (this.failure !== undefined)
        throw new MillpondError('CONNECTION_LOST', this.failure.message, { cause: this.failure });
      this.request(id, bytes, { answer, fail });
      if (operation === undefined) return;
      // V8 puts a function literal that is assigned to a property in old space, and the reply would follow it there.
      const abandon = (error: unknown): void => {
        if (this.take(id) !== undefined) fail(error);
      };
      operation.onAbandon = abandon;
    });
  }

  answer(id: number, reply: Reply): void {
    this.take(id)?.answer(reply);
  }
}
