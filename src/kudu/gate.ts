import type { Operation } from '../driver/calls.js';

interface Waiter {
  admit: (() => void) | undefined;
  next: Waiter | undefined;
}

/** Caps the requests under way to one server. Its queue is shared by all sockets, so the pool's own bounds cannot. */
export class Gate {
  #free: number;
  #first: Waiter | undefined;
  #last: Waiter | undefined;

  constructor(places: number) {
    this.#free = places;
  }

  tryEnter(): boolean {
    return this.#free > 0 && this.#free-- > 0;
  }

  /** Waits for a place, in order of arrival. */
  enter(operation: Operation): Promise<void> {
    return new Promise((admit, reject) => {
      const waiter: Waiter = { admit, next: undefined };
      if (this.#last === undefined) this.#first = waiter;
      else this.#last.next = waiter;
      this.#last = waiter;
      const abandon = (error: unknown): void => {
        waiter.admit = undefined;
        reject(error);
      };
      operation.onAbandon = abandon;
    });
  }

  leave(): void {
    for (let waiter = this.#first; waiter !== undefined; waiter = this.#first) {
      this.#first = waiter.next;
      waiter.next = undefined;
      if (this.#first === undefined) this.#last = undefined;
      if (waiter.admit !== undefined) return waiter.admit();
    }
    this.#free++;
  }
}
