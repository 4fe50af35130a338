import { Alarm, afterPendingReads, isTimeout, now } from './time.js';

/** Something that `Deadlines` can watch. The links live in the item, so watching allocates nothing. */
export interface Timed {
  deadline: number;
  lane: Lane | undefined;
  earlier: Timed | undefined;
  later: Timed | undefined;
  readonly signal: AbortSignal | undefined;
}

/** Items with one time-out expire in order of arrival, so they share a list and a timer. */
export interface Lane {
  readonly timeoutMs: number;
  first: Timed | undefined;
  last: Timed | undefined;
  readonly alarm: Alarm;
}

/**
 * Time-outs and abort signals for many items, each added and removed in constant time. Any item with a time-out keeps
 * the process alive. Time runs out, by a timer or by a signal, only after what has arrived on sockets has been read.
 */
export class Deadlines<T extends Timed> {
  readonly #lanes = new Map<number, Lane>();
  readonly #bySignal = new Map<AbortSignal, Set<T>>();
  readonly #onTimeout: (item: T, timeoutMs: number) => void;
  readonly #onAbort: (item: T, reason: unknown) => void;
  readonly #abortAtOnce: boolean;
  /** The last lane used keeps its timer while empty: a lone caller would otherwise make one per call. */
  #recent: Lane | undefined;

  constructor(
    onTimeout: (item: T, timeoutMs: number) => void,
    onAbort: (item: T, reason: unknown) => void,
    { abortAtOnce = false } = {},
  ) {
    this.#abortAtOnce = abortAtOnce;
    this.#onTimeout = onTimeout;
    this.#onAbort = onAbort;
  }

  /** With a time-out of `Infinity`, only the item's signal is watched. */
  add(item: T, timeoutMs: number, time = now()): void {
    if (item.signal !== undefined) this.#listen(item, item.signal);
    if (timeoutMs === Infinity) return;
    const lane = this.#recent?.timeoutMs === timeoutMs ? this.#recent : this.#switchTo(timeoutMs);
    // A whole number is stored in the item itself, not boxed.
    item.deadline = Math.ceil(time + timeoutMs);
    item.lane = lane;
    item.earlier = lane.last;
    if (lane.last === undefined) lane.first = item;
    else lane.last.later = item;
    lane.last = item;
    if (lane.first === item || !lane.alarm.isSet) lane.alarm.set((lane.first as Timed).deadline).keepProcessAlive(true);
  }

  remove(item: T): void {
    if (item.signal !== undefined) this.#stopListening(item, item.signal);
    const { lane, earlier, later } = item;
    if (lane === undefined) return;
    if (earlier === undefined) lane.first = later;
    else earlier.later = later;
    if (later === undefined) lane.last = earlier;
    else later.earlier = earlier;
    item.lane = item.earlier = item.later = undefined;
    if (lane.first === undefined) {
      if (lane === this.#recent) lane.alarm.keepProcessAlive(false);
      else this.#drop(lane);
    }
  }

  items(): T[] {
    const items: T[] = [];
    for (const lane of this.#lanes.values()) {
      for (let item = lane.first; item !== undefined; item = item.later) items.push(item as T);
    }
    return items;
  }

  /** Clears the timer that was kept for the next item. */
  rest(): void {
    if (this.#recent !== undefined && this.#recent.first === undefined) this.#drop(this.#recent);
    this.#recent = undefined;
  }

  #switchTo(timeoutMs: number): Lane {
    this.rest();
    return (this.#recent = this.#lanes.get(timeoutMs) ?? this.#open(timeoutMs));
  }

  #open(timeoutMs: number): Lane {
    const alarm = new Alarm(() => {
      const time = now();
      afterPendingReads(() => this.#expire(lane, time));
    });
    const lane: Lane = { timeoutMs, first: undefined, last: undefined, alarm };
    this.#lanes.set(timeoutMs, lane);
    return lane;
  }

  #drop(lane: Lane): void {
    lane.alarm.clear();
    this.#lanes.delete(lane.timeoutMs);
  }

  #expire(lane: Lane, time: number): void {
    while (lane.first !== undefined && lane.first.deadline <= time) {
      const item = lane.first as T;
      this.remove(item);
      this.#onTimeout(item, lane.timeoutMs);
    }
    if (lane.first !== undefined) lane.alarm.set(lane.first.deadline).keepProcessAlive(true);
  }

  // One listener per signal: Node warns above ten, and adds each in linear time.
  #listen(item: T, signal: AbortSignal): void {
    const items = this.#bySignal.get(signal);
    if (items !== undefined) items.add(item);
    else {
      this.#bySignal.set(signal, new Set<T>().add(item));
      signal.addEventListener('abort', this.#aborted);
    }
  }

  #stopListening(item: T, signal: AbortSignal): void {
    const items = this.#bySignal.get(signal);
    if (items?.delete(item) && items.size === 0) {
      this.#bySignal.delete(signal);
      signal.removeEventListener('abort', this.#aborted);
    }
  }

  readonly #aborted = (event: Event): void => {
    const signal = event.target as AbortSignal;
    if (this.#abortAtOnce || !isTimeout(signal.reason)) this.#abort(signal);
    else afterPendingReads(() => this.#abort(signal));
  };

  #abort(signal: AbortSignal): void {
    for (const item of this.#bySignal.get(signal) ?? []) {
      this.remove(item);
      this.#onAbort(item, signal.reason);
    }
  }
}
