import { scheduler } from 'node:timers/promises';
import { afterEach, beforeEach, vi } from 'vitest';

export function useFakeClock() {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());
}

export const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

/** Waits on whichever clock is in force. */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const never = () => new Promise(() => {});

/** `AbortSignal.timeout`, which fake timers do not reach. */
export function timeoutSignal(ms) {
  const control = new AbortController();
  setTimeout(() => control.abort(new DOMException('Time is up', 'TimeoutError')), ms);
  return control.signal;
}

/** Work that takes `ms`, unless the signal aborts first. */
export function workFor(ms, signal) {
  return new Promise((resolve, reject) => {
    setTimeout(resolve, ms);
    signal?.addEventListener('abort', () => reject(signal.reason));
  });
}

/** Starts calls at random moments, `perSecond` on average, whether or not the earlier ones have ended. */
export async function offer(random, perSecond, ms, call) {
  const gapMs = () => (-1000 * Math.log(1 - random())) / perSecond;
  for (let time = 0, next = gapMs(); time < ms; time++) {
    for (; next < time + 1; next += gapMs()) void call();
    vi.advanceTimersByTime(1);
    // Lets every promise settle, far sooner than `pass` would.
    await scheduler.yield();
  }
}

/** A promise, and the means to settle it later. */
export function gate() {
  const opened = {};
  opened.promise = new Promise((resolve, reject) => Object.assign(opened, { resolve, reject }));
  return opened;
}

/** Lets a test look at a promise without waiting for it. */
export function track(promise) {
  const outcome = { settled: false, value: undefined, error: undefined };
  promise.then(
    (value) => Object.assign(outcome, { settled: true, value }),
    (error) => Object.assign(outcome, { settled: true, error }),
  );
  return outcome;
}

/** Makes a pool or cluster of numbered connections, and records what happens to them. Hooks in `options` run as well. */
export function rig(make, { create, destroy, ...options } = {}) {
  const made = [];
  const destroyed = [];
  const events = [];
  const attempts = [];
  const pool = make({
    ...options,
    async create(context) {
      attempts.push({ at: performance.now(), ...context });
      await create?.(context);
      made.push({ id: made.length + 1, ...context });
      return made.at(-1);
    },
    destroy(connection) {
      destroyed.push(connection.id);
      return destroy?.(connection);
    },
  });
  pool.subscribe((event) => events.push(event));
  const eventsOf = (type) => events.filter((event) => event.type === type);
  const hold = (count, request) => Promise.all(Array.from({ length: count }, () => pool.acquire(request)));
  return { pool, made, destroyed, attempts, events, eventsOf, hold };
}

export const releaseAll = (leases) => leases.forEach((lease) => lease.release());
