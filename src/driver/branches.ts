import { notRun } from './errors.js';
import { Operation } from './operation.js';

/** One of several requests that an operation has under way at once. Each is cancelled by itself. */
export class Branch extends Operation {
  readonly #trunk: Operation;

  constructor(trunk: Operation) {
    super(trunk);
    this.#trunk = trunk;
  }

  remainingMs(): number {
    return this.#trunk.remainingMs();
  }

  override sent(node: string): void {
    this.#trunk.sent(node);
  }

  override requeued(error: unknown): void {
    this.#trunk.requeued(error);
  }
}

/** Starts `work` for every item at once. `join`, such as `Promise.all`, gives the outcome; work left over is cancelled. */
export async function branch<Item, R, Joined>(
  operation: Operation,
  items: readonly Item[],
  work: (item: Item, operation: Operation) => Promise<R>,
  join: (outcomes: Promise<R>[]) => Promise<Joined>,
): Promise<Joined> {
  const running = new Set(items.map(() => new Branch(operation)));
  const cancelled = (reason: unknown): void => running.forEach((one) => one.cancel(reason));
  operation.onCancel({ cancelled });
  const start = async (one: Branch, index: number): Promise<R> => {
    try {
      return await work(items[index] as Item, one);
    } finally {
      running.delete(one);
    }
  };
  try {
    return await join([...running].map(start));
  } finally {
    if (running.size > 0) cancelled(new Error('its outcome is no longer needed'));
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

/** A request that must come before an operation's own. It shares the operation's time, but does not count as sending it. */
export class Preliminary extends Branch {
  constructor(trunk: Operation) {
    super(trunk);
    this.method = undefined;
    trunk.onCancel({ cancelled: (reason) => this.cancel(reason) });
  }

  override sent(): void {}

  override requeued(error: unknown): void {
    super.requeued(notRun(error));
  }
}
