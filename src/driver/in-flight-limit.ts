import { later, now, type Timer } from '../base/time.js';
import type { PoolCore } from '../pool/core.js';

/** How long a request should be at a busy server, unless twice its time at an idle one is more. */
const TARGET_MS = 50;
/** Once even the quickest take this share of the target, requests are queueing in the server. */
const QUEUEING_SHARE = 0.75;
/** With no more than this in flight, a request shows how long it takes when it need not wait. */
const LEAST = 2;
/** Past this, the limit no longer limits anything. */
const MOST = 4096;

type NodePool = Pick<PoolCore<unknown>, 'leases' | 'maxLeases' | 'serve'>;

/**
 * Keeps a node's queue on our side, where callers can be ordered and dropped, and not inside the server.
 * Shared connections could carry hundreds of requests, which is seconds of work if each is slow. When even the quickest
 * have to wait, the limit becomes what the node gets through in the target time; it doubles away once they do not.
 */
export class InFlightLimit {
  readonly #pool: NodePool;
  readonly #ceiling: () => number;
  #limit = Infinity;
  #unloadedMs = 0;
  #wasQueueing = false;
  #timer: Timer | undefined;
  // The period under way.
  #began = now();
  #answers = 0;
  #quickestMs = Infinity;
  #quickestUnloadedMs = Infinity;

  /** `ceiling` gives the limit that the user has set. */
  constructor(pool: NodePool, ceiling: () => number) {
    this.#pool = pool;
    this.#ceiling = ceiling;
  }

  get inFlight(): number {
    return this.#pool.leases;
  }

  get #targetMs(): number {
    return Math.max(TARGET_MS, 2 * this.#unloadedMs);
  }

  /** A request that was sent as one of `inFlight` has been answered. */
  record(inFlight: number, sentAt: number, time: number): void {
    const tookMs = time - sentAt;
    this.#answers++;
    if (tookMs < this.#quickestMs) this.#quickestMs = tookMs;
    if (inFlight <= LEAST && tookMs < this.#quickestUnloadedMs) this.#quickestUnloadedMs = tookMs;
    if (time - this.#began >= this.#targetMs) this.#judge(time);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #judge(time: number): void {
    if (this.#quickestUnloadedMs < Infinity) this.#unloadedMs = this.#quickestUnloadedMs;
    const targetMs = this.#targetMs;
    const periodMs = time - this.#began;
    const isQueueing = this.#quickestMs > QUEUEING_SHARE * targetMs;
    if (!isQueueing) this.#set(this.#limit * 2);
    // One long gap between answers may have been a stall of our own process.
    else if (this.#wasQueueing || periodMs < 2 * targetMs) {
      this.#set(Math.max(LEAST, Math.ceil((this.#answers * targetMs) / periodMs)));
    }
    this.#wasQueueing = isQueueing;
    this.#began = time;
    this.#answers = 0;
    this.#quickestMs = this.#quickestUnloadedMs = Infinity;
  }

  #set(wanted: number): void {
    const limit = wanted > MOST ? Infinity : wanted;
    this.stop();
    // A few long queries must not shut out all others.
    if (limit < Infinity) this.#timer = later(4 * this.#targetMs, () => this.#set(limit * 2));
    this.#limit = limit;
    this.#pool.maxLeases = Math.min(limit, this.#ceiling());
    this.#pool.serve();
  }
}
