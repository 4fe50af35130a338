import { AsyncResource } from 'node:async_hooks';
import timers from 'node:timers';

export type Timer = ReturnType<typeof setTimeout>;

/** The longest delay that a Node timer accepts. */
export const LONGEST_MS = 2 ** 31 - 1;

/** Milliseconds on a monotonic clock. */
export function now(): number {
  return performance.now();
}

const nobody = new AsyncResource('millpond');

/** Runs shared work outside the async context of whichever caller set it off. */
export function detached<R>(work: () => R): R {
  return nobody.runInAsyncScope(work);
}

/** A timer for background work: it belongs to no caller and does not keep the process alive. */
export function later(delayMs: number, work: () => void): Timer {
  return detached(() => setTimeout(work, Math.min(Math.max(Math.ceil(delayMs), 0), LONGEST_MS)).unref());
}

// Kept from before any test fakes it: a turn of the event loop is not time, and no test would think to advance it.
const { setImmediate: realSetImmediate } = timers;

/** `setImmediate`, which also runs under fake timers. */
export function nextTurn(work: () => void): void {
  realSetImmediate(work);
}

/**
 * Runs a judgement, such as a time-out, once the event loop has read what has arrived on its sockets. After a stall of
 * this process timers fire first, and would blame a server whose reply is already here.
 */
export function afterPendingReads(judge: () => void): void {
  // Two turns have a whole poll between them, whichever phase this is.
  nextTurn(() => nextTurn(judge));
}

/** Whether a signal's reason says that time ran out, as with `AbortSignal.timeout()`. */
export function isTimeout(reason: unknown): boolean {
  return (reason as Error | null | undefined)?.name === 'TimeoutError';
}

/** Keeps the process alive until the promise settles. */
export function keepAlive<R>(promise: Promise<R>): Promise<R> {
  const timer = setInterval(() => {}, LONGEST_MS);
  return promise.finally(() => clearInterval(timer));
}

/** The pause after this many failures in a row: doubling up to a cap, less up to a quarter so that clients spread out. */
export function backoffMs(failures: number, firstMs: number, capMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), capMs) * (1 - Math.random() / 4);
}
