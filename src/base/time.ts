import { AsyncResource } from 'node:async_hooks';
import { scheduler } from 'node:timers/promises';

export type Timer = ReturnType<typeof setTimeout>;

/** The longest delay that a Node timer accepts. */
export const LONGEST_MS = 2 ** 31 - 1;
/** A real timer never fires this much before its time. */
const EARLY_MS = 5;

const atLoad = { setTimeout, clearTimeout, setInterval, clearInterval };

/** `process.nextTick`, which Jest would fake. */
export const nextTick = process.nextTick.bind(process);

/** node:test fakes timers and `Date` but not `performance`, so its time is on `Date` alone. */
function isDateTheClock(): boolean {
  return setTimeout !== atLoad.setTimeout && 'isMock' in Date;
}

/** Whether a user's test has taken over time. vitest and Jest hang their clock on `setTimeout`. */
export function isTimeFake(): boolean {
  return 'clock' in setTimeout || isDateTheClock();
}

const clock = { setTimeout, source: performance as { now(): number }, offsetMs: 0, latest: 0 };

/** Milliseconds on a monotonic clock. It follows fake timers, and goes on from where it was when they come or go. */
export function now(): number {
  if (clock.setTimeout !== setTimeout) {
    clock.setTimeout = setTimeout;
    clock.source = isDateTheClock() ? Date : performance;
    advanceTo(clock.latest);
  }
  return (clock.latest = clock.source.now() + clock.offsetMs);
}

function advanceTo(time: number): void {
  clock.offsetMs = Math.ceil(time - clock.source.now());
}

/** Reading the wall clock is half the cost of a borrow, so a tight loop reads it only now and then. */
const TIGHT_LOOP_READS = 256;
const REUSES = 63;
const wall = { date: 0, reads: 0, reusesLeft: 0 };

/** `Date.now()`. After hundreds of calls in one millisecond, a reading is reused a few times within the same tick. */
export function wallClock(): number {
  if (wall.reusesLeft > 0) {
    wall.reusesLeft--;
    return wall.date;
  }
  const date = Date.now();
  wall.reads = date === wall.date ? wall.reads + 1 : 0;
  wall.date = date;
  if (wall.reads === TIGHT_LOOP_READS) nextTick(stopReusing);
  if (wall.reads >= TIGHT_LOOP_READS) wall.reusesLeft = REUSES;
  return date;
}

function stopReusing(): void {
  wall.reads = wall.reusesLeft = 0;
}

// A resource inherits the stores of whoever makes it, and this module may be loaded inside a request. Node 20 has no
// public way to leave them all, so they are taken off again.
const nobody = new AsyncResource('millpond');
for (const key of Object.getOwnPropertySymbols(nobody)) {
  if (key.description === 'kResourceStore' || key.description === 'context_frame') Reflect.set(nobody, key, undefined);
}
const newResource = (): AsyncResource => new AsyncResource('millpond');

/** Runs shared work outside the async context of whichever caller set it off. */
export function detached<R>(work: () => R): R {
  // A resource of its own, or an `enterWith` in one hook would reach all later ones.
  return nobody.runInAsyncScope(newResource).runInAsyncScope(work);
}

/** A timer for background work: it belongs to no caller and does not keep the process alive. */
export function later(delayMs: number, work: () => void): Timer {
  const wholeMs = Math.min(Math.max(Math.ceil(delayMs), 0), LONGEST_MS);
  return nobody.runInAsyncScope(setTimeout, undefined, work, wholeMs).unref();
}

/** A background timer that is set again and again. It knows that a timer is lost when fake timers come or go. */
export class Alarm {
  readonly #work: () => void;
  #time = Infinity;
  #timer: Timer | undefined;
  #setWith: typeof setTimeout | undefined;
  /** A fake timer keeps no process alive, so a real one of the same length does that for it. */
  #standIn: Timer | undefined;

  constructor(work: () => void) {
    this.#work = work;
  }

  get isSet(): boolean {
    return this.#setWith === setTimeout;
  }

  /** Rings at `time`, or sooner if it was set to already. */
  set(time: number): this {
    if (this.isSet && this.#time <= time) return this;
    this.clear();
    const timer = later(time - now(), () => {
      if (this.#timer !== timer) return;
      // Some tests fake timers but no clock.
      if (this.isSet && now() < time - EARLY_MS) advanceTo(Math.min(time, now() + LONGEST_MS));
      this.keepProcessAlive(false);
      this.#timer = this.#setWith = undefined;
      this.#work();
    });
    this.#timer = timer;
    this.#time = time;
    this.#setWith = setTimeout;
    return this;
  }

  /** Whether the present setting keeps the process alive. */
  keepProcessAlive(keep: boolean): void {
    if (keep) this.#timer?.ref();
    else this.#timer?.unref();
    if (this.#timer === undefined || this.#setWith === atLoad.setTimeout) return;
    const { setTimeout, clearTimeout } = atLoad;
    clearTimeout(this.#standIn);
    if (keep) this.#standIn = setTimeout(() => {}, Math.min(Math.max(this.#time - now(), 0), LONGEST_MS));
  }

  clear(): void {
    this.keepProcessAlive(false);
    if (this.isSet) clearTimeout(this.#timer);
    this.#timer = this.#setWith = undefined;
  }
}

/** `setImmediate`, which also runs under fake timers: a turn of the event loop is not time, and no test would advance it. */
export function nextTurn(work: () => void): void {
  void scheduler.yield().then(work);
}

/**
 * Runs a judgement, such as a time-out, once the event loop has read what has arrived on its sockets. After a stall of
 * this process timers fire first, and would blame a server whose reply is already here. Fake time never stalls.
 */
export function afterPendingReads(judge: () => void): void {
  if (isTimeFake()) return judge();
  // Two turns have a whole poll between them, whichever phase this is.
  nextTurn(() => nextTurn(judge));
}

/** Whether a signal's reason says that time ran out, as with `AbortSignal.timeout()`. */
export function isTimeout(reason: unknown): boolean {
  return (reason as Error | null | undefined)?.name === 'TimeoutError';
}

/** Keeps the process alive until the promise settles. */
export function keepAlive<R>(promise: Promise<R>): Promise<R> {
  const { setInterval, clearInterval } = atLoad;
  const timer = setInterval(() => {}, LONGEST_MS);
  return promise.finally(() => clearInterval(timer));
}

/** The pause after this many failures in a row: doubling up to a cap, less up to a quarter so that clients spread out. */
export function backoffMs(failures: number, firstMs: number, capMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), capMs) * (1 - Math.random() / 4);
}
