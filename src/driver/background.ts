import { MillpondError } from '../base/errors.js';
import type { Priority } from '../base/options.js';
import { afterPendingReads, detached, later, now } from '../base/time.js';
import { Operation } from './operation.js';

/** An operation that no caller waits for, at least not yet. */
export class Task extends Operation {
  #follower: Operation | undefined;
  #node: string | undefined;
  #lastError: unknown;
  readonly #deadline: number;

  constructor(timeoutMs: number, priority: Priority | undefined) {
    super();
    this.#deadline = now() + timeoutMs;
    this.priority = priority;
  }

  remainingMs(): number {
    return Math.max(0, Math.ceil(this.#deadline - now()));
  }

  override sent(node: string): void {
    this.#node = node;
    this.#follower?.sent(node);
  }

  override requeued(error: unknown): void {
    this.#node = undefined;
    this.#lastError = error;
    this.#follower?.requeued(error);
  }

  /** A caller now waits for it: that caller learns how it goes, and takes it along on leaving. */
  follow(operation: Operation): void {
    this.#follower = operation;
    if (this.#lastError !== undefined) operation.requeued(this.#lastError);
    if (this.#node !== undefined) operation.sent(this.#node);
    operation.onCancel({ cancelled: (reason) => this.cancel(reason) });
  }
}

/** Background work, each piece with a deadline. None of it outlasts the client. */
export class Background {
  readonly #open = new Set<Task>();
  readonly #byKey = new Set<unknown>();
  #stopped = false;

  run<R>(timeoutMs: number, work: (task: Task) => Promise<R>, priority?: Priority): Promise<R> {
    return detached(async () => {
      if (this.#stopped) throw closed();
      const task = new Task(timeoutMs, priority);
      const expire = (): void => task.cancel(new MillpondError('CALL_TIMEOUT', `no answer within ${timeoutMs} ms`));
      const timer = later(timeoutMs, () => afterPendingReads(expire));
      this.#open.add(task);
      try {
        return await work(task);
      } finally {
        clearTimeout(timer);
        this.#open.delete(task);
      }
    });
  }

  /**
   * Starts work unless some is under way for this key. If it fails, the call that needed it will ask again.
   * It goes ahead of the queue, since those who wait there may be waiting for what it will learn.
   */
  singleFlight(key: unknown, timeoutMs: number, work: (task: Task) => Promise<unknown>): void {
    if (this.#byKey.has(key)) return;
    this.#byKey.add(key);
    const end = (): void => void this.#byKey.delete(key);
    this.run(timeoutMs, work, 'high').then(end, end);
  }

  stop(): void {
    this.#stopped = true;
    for (const task of this.#open) task.cancel(closed());
  }
}

function closed(): MillpondError {
  return new MillpondError('POOL_CLOSED', 'the client is closed');
}
