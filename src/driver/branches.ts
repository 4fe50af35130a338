import type { Operation } from './calls.js';

/** One of several requests that an operation has under way at once. Each needs an `onAbandon` of its own. */
export class Branch implements Operation {
  onAbandon: ((error: unknown) => void) | undefined = undefined;
  readonly #trunk: Operation;
  #cut = false;

  constructor(trunk: Operation) {
    this.#trunk = trunk;
  }

  get done(): boolean {
    return this.#cut || this.#trunk.done;
  }

  remainingMs(): number {
    return this.#trunk.remainingMs();
  }

  sent(node: string): void {
    this.#trunk.sent(node);
  }

  requeued(error: unknown): void {
    this.#trunk.requeued(error);
  }

  cut(error: unknown): void {
    this.#cut = true;
    this.onAbandon?.(error);
  }
}

/** Starts `work` for every item at once. `join`, such as `Promise.all`, gives the outcome; work left over is abandoned. */
export async function branch<Item, R, Joined>(
  operation: Operation,
  items: readonly Item[],
  work: (item: Item, operation: Operation) => Promise<R>,
  join: (outcomes: Promise<R>[]) => Promise<Joined>,
): Promise<Joined> {
  const running = new Set<Branch>();
  const cutAll = (error: unknown): void => running.forEach((one) => one.cut(error));
  operation.onAbandon = cutAll;
  const start = async (item: Item): Promise<R> => {
    const one = new Branch(operation);
    running.add(one);
    try {
      return await work(item, one);
    } finally {
      running.delete(one);
    }
  };
  try {
    return await join(items.map(start));
  } finally {
    if (running.size > 0) cutAll(new Error('its outcome is no longer needed'));
  }
}

/** `branch` for when every result is needed. */
export function branchAll<Item, R>(
  operation: Operation,
  items: readonly Item[],
  work: (item: Item, operation: Operation) => Promise<R>,
): Promise<R[]> {
  return branch(operation, items, work, (outcomes) => Promise.all(outcomes));
}
