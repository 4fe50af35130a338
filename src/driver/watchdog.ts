import { Alarm, afterPendingReads, later, now, type Timer } from '../base/time.js';

/** Silence is counted in ticks, not by the clock, so that a stall of our own process is not taken for the server's. */
const TICKS_TO_PING = 2;
const TICKS_TO_GIVE_UP = 5;
/** After a time-out, the server has this long to show that it is there. */
const DOUBT_MS = 1000;

export interface Watched {
  /** Requests that wait for a reply. */
  readonly inFlight: number;
  /** Bytes that have yet to leave. */
  readonly backlog: number;
  /** Stops lending it, but lets the requests in flight go on. */
  evict(cause: unknown): void;
  destroy(why: string): void;
}

/** Ends a connection that has fallen silent. A slow query is silent too, but a live server answers a ping meanwhile. */
export class Watchdog {
  readonly #connection: Watched;
  readonly #ping: () => Promise<unknown>;
  readonly #tickMs: number;
  readonly #alarm = new Alarm(() => this.#tick());
  #doubt: Timer | undefined;
  #silentTicks = 0;
  #backlog = 0;

  constructor(connection: Watched, silenceMs: number, ping: () => Promise<unknown>) {
    this.#connection = connection;
    this.#ping = ping;
    this.#tickMs = silenceMs / TICKS_TO_GIVE_UP;
  }

  /** Watches until no request is left. */
  start(): void {
    if (!this.#alarm.isSet) this.#alarm.set(now() + this.#tickMs);
  }

  heard(): void {
    this.#silentTicks = 0;
    if (this.#doubt === undefined) return;
    clearTimeout(this.#doubt);
    this.#doubt = undefined;
  }

  /** A call has timed out, so further callers should not have to wait for the whole silence. */
  doubt(cause: unknown): void {
    if (this.#doubt !== undefined) return;
    const judge = (): void => {
      if (this.#doubt === timer) this.#connection.evict(cause);
    };
    const timer = later(DOUBT_MS, () => afterPendingReads(judge));
    this.#doubt = timer;
    this.#ping().catch(() => {});
  }

  stop(): void {
    this.#alarm.clear();
    clearTimeout(this.#doubt);
  }

  #tick(): void {
    const { inFlight, backlog } = this.#connection;
    // A ping cannot overtake a long upload, whose progress is a sign of life too.
    if (backlog < this.#backlog || inFlight === 0) this.heard();
    this.#backlog = backlog;
    if (inFlight === 0) return;
    this.start();
    if (this.#silentTicks === TICKS_TO_PING) this.#ping().catch(() => {});
    if (this.#silentTicks++ === TICKS_TO_GIVE_UP) this.#connection.destroy('it fell silent and did not answer a ping');
  }
}
