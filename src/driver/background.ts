import { MillpondError } from '../base/errors.js';
import { detached, later, now } from '../base/time.js';
import type { Operation } from './calls.js';

/** An operation that no caller waits for, at least not yet. */
export class Task implements Operation {
  done = false;
  onAbandon: ((error: unknown) => void) | undefined = undefined;
  #follower: Operation | undefined;
  #node: string | undefined;
  #lastError: unknown;
  readonly #deadline: number;

  constructor(timeoutMs: number) {
    this.#deadline = now() + timeoutMs;
  }

  remainingMs(): number {
    return Math.max(0, Math.ceil(this.#deadline - now()));
  }

  sent(node: string): void {
    this.#node = node;
    this.#follower?.sent(node);
  }

  requeued(error: unknown): void {
    this.#node = undefined;
    this.#lastError = error;
    this.#follower?.requeued(error);
  }

  /** A caller now waits for it: that caller learns how it goes, and takes it along on leaving. */
  follow(operation: Operation): void {
    this.#follower = operation;
    if (this.#lastError !== undefined) operation.requeued(this.#lastError);
    if (this.#node !== undefined) operation.sent(this.#node);
    operation.onAbandon = this.abandon.bind(this);
  }

  abandon(error: unknown): void {
    if (this.done) return;
    this.done = true;
    this.onAbandon?.(error);
  }
}

/** Background work, each piece with a deadline. None of it outlasts the client. */
export class Background {
  readonly #open = new Set<Task>();
  readonly #byKey = new Set<unknown>();
  #stopped = false;

  run<R>(timeoutMs: number, work: (task: Task) => Promise<R>): Promise<R> {
    return detached(async () => {
      if (this.#stopped) throw closed();
      const task = new Task(timeoutMs);
      const expire = (): void => task.abandon(new MillpondError('CALL_TIMEOUT', `no answer within ${timeoutMs} ms`));
      const timer = later(timeoutMs, expire);
      this.#open.add(task);
      try {
        return await work(task);
      } finally {
        clearTimeout(timer);
        this.#open.delete(task);
      }
    });
  }

  /** Starts work unless some is under way for this key. If it fails, the call that needed it will ask again. */
  nudge(key: unknown, timeoutMs: number, work: (task: Task) => Promise<unknown>): void {
    if (this.#byKey.has(key)) return;
    this.#byKey.add(key);
    const end = (): void => void this.#byKey.delete(key);
    this.run(timeoutMs, work).then(end, end);
  }

  stop(): void {
    this.#stopped = true;
    for (const task of this.#open) task.abandon(closed());
  }
}

function closed(): MillpondError {
  return new MillpondError('POOL_CLOSED', 'the client is closed');
}
