import { RowList } from './row-list.js';

/** The most requests that a line has under way. A table's lines share this many full ones, but each may have two. */
const WINDOW = 8;
/** While a request is under way, rows gather for this long before another goes. Without that, requests shrink to single rows. */
export const GATHER_MS = 4;
/** Requests that wait this long behind one another, on the link or in the server, gain nothing from being so many. */
const MOST_QUEUEING_MS = 150;
/** A request may take this much longer than the quick ones before it. */
const SLOWER = 2;

/** The rows that are free to go to one lane and may share a request, and how many requests they may take. */
export class Line<Lane, Op> {
  readonly rows = new RowList<Op>();
  readonly lane: Lane;
  readonly group: number;
  inFlight = 0;
  /** The last request could not take all the rows. */
  #isBehind = false;
  #window = WINDOW;
  #sentAt = 0;
  /** How long the quick ones among recent requests took, and the last that was sent with no other under way. */
  #quickMs = 0;
  #aloneMs = Infinity;

  constructor(lane: Lane, group: number) {
    this.lane = lane;
    this.group = group;
  }

  /** A row with less time left than this would only take the place of one that can succeed. */
  get neededMs(): number {
    return this.#isBehind ? this.#quickMs * SLOWER : 0;
  }

  /** Whether it may start a request, when `busyLines` of its table's lines have some under way. */
  hasRoom(busyLines: number): boolean {
    return this.inFlight < Math.min(this.#window, this.#isBehind ? Math.max(2, WINDOW / busyLines) : WINDOW);
  }

  isGathering(time: number): boolean {
    return this.inFlight > 0 && !this.#isBehind && time - this.#sentAt < GATHER_MS;
  }

  filled(time: number, wasFull: boolean): void {
    this.#sentAt = time;
    this.#isBehind = wasFull;
  }

  succeeded(tookMs: number, wasAlone: boolean): void {
    if (wasAlone) this.#aloneMs = tookMs;
    // It rises slowly, so that one stall of the server fails no rows afterwards.
    this.#quickMs = Math.min(tookMs, this.#quickMs * 1.25 + 10);
    const hasQueued = tookMs - this.#aloneMs > MOST_QUEUEING_MS;
    this.#window = hasQueued ? Math.max(2, this.#window - 1) : Math.min(WINDOW, this.#window + 1);
  }

  /** A request outlasted a caller's deadline. */
  wasLate(): void {
    this.#window = Math.max(2, this.#window >> 1);
  }
}
