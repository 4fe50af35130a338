import { MOST_POINTS } from '../http/report.js';

const LONGEST_SPAN_MS = MOST_POINTS * 1000;

/** The stretch of time that all charts show, and the moment in it that is being read. Times are the process's. */
class Timeline {
  now = 0;
  spanMs = 60_000;
  /** Chosen by a click, a touch or a key, and kept until the reader goes back to now. */
  pinned: number | undefined;
  onChange = (): void => {};
  #hovered: number | undefined;

  get moment(): number | undefined {
    return this.#hovered ?? this.pinned;
  }

  advance(now: number): void {
    this.now = now;
    this.#keepPinInSight();
  }

  setSpan(spanMs: number): void {
    this.spanMs = spanMs;
    this.pin(this.pinned !== undefined && this.pinned >= this.now - spanMs ? this.pinned : undefined);
  }

  hover(time: number | undefined): void {
    this.#hovered = time;
    this.onChange();
  }

  pin(time: number | undefined): void {
    this.#hovered = undefined;
    this.pinned = time === undefined ? undefined : Math.min(time, this.now);
    this.#keepPinInSight();
    this.onChange();
  }

  #keepPinInSight(): void {
    if (this.pinned === undefined || this.pinned >= this.now - this.spanMs) return;
    if (this.pinned >= this.now - LONGEST_SPAN_MS) this.spanMs = LONGEST_SPAN_MS;
    else this.pinned = undefined;
  }
}

export const timeline = new Timeline();
