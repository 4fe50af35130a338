import type { EventBody } from '../base/events.js';
import { later, now, type Timer } from '../base/time.js';
import type { PoolSettings } from './options.js';
import { IDLE, type Slot, type Stock, UNSTAMPED } from './stock.js';

/** A watched pool that has shown no sign of life for this long is probed. */
const QUIET_MS = 10_000;
const SECOND_LOOK_MS = 500;
const SAMPLE_MS = 20;
const IDLE_SAMPLE_MS = 200;

export interface UpkeepOwner<T> {
  expire(slot: Slot<T>): void;
  check(slot: Slot<T>): void;
  probe(): void;
  /** For `autoSize`. */
  sample(time: number): void;
  leaked(event: EventBody): void;
}

/** What a pool does as time passes: shrinking, keepalives, leak reports and health probes. */
export class Upkeep<T> {
  watchers = 0;
  /** Set by the pool whenever a connection proves to work. */
  signOfLife = false;
  readonly #settings: PoolSettings;
  readonly #stock: Stock<T>;
  readonly #owner: UpkeepOwner<T>;
  #quietSince = now();
  #lookAgainAt = Infinity;
  #timer: Timer | undefined;
  #sampler: Timer | undefined;

  constructor(settings: PoolSettings, stock: Stock<T>, owner: UpkeepOwner<T>) {
    this.#settings = settings;
    this.#stock = stock;
    this.#owner = owner;
  }

  /** Runs until the pool is empty and unwatched, so that a forgotten pool can be collected. */
  start(): void {
    const { idleTimeoutMs, keepaliveMs, leakAfterMs } = this.#settings;
    this.#timer ??= later(Math.min(idleTimeoutMs, keepaliveMs, leakAfterMs, QUIET_MS) / 10, () => {
      this.#timer = undefined;
      if (this.#stock.size > 0 || this.watchers > 0) this.start();
      const time = now();
      this.#sweepIdle(time);
      this.#sweepLeases(time);
      this.#sweepHealth(time);
    });
    if (this.#settings.autoSize) this.#keepSampling();
  }

  stop(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#sampler);
    this.#timer = this.#sampler = undefined;
  }

  /** A dying server may still accept the connect that follows a loss, so that one probe is not enough. */
  lookAgainSoon(): void {
    this.#lookAgainAt = Math.min(this.#lookAgainAt, now() + SECOND_LOOK_MS);
  }

  /** A lower bound on the age of the oldest lease. */
  longestLeaseMs(): number {
    const time = now();
    return this.#stock.loans.reduce(
      (most, { since }) => (since === UNSTAMPED ? most : Math.max(most, time - since)),
      0,
    );
  }

  #keepSampling(): void {
    this.#sampler ??= later(this.#stock.active > 0 ? SAMPLE_MS : IDLE_SAMPLE_MS, () => {
      this.#sampler = undefined;
      if (this.#stock.size > 0) this.#keepSampling();
      this.#owner.sample(now());
    });
  }

  #sweepIdle(time: number): void {
    const { min, minIdle, idleTimeoutMs, keepaliveMs } = this.#settings;
    const stock = this.#stock;
    for (const slot of stock.idle.slice()) {
      if (slot.state !== IDLE) continue;
      if (slot.idleSince === UNSTAMPED) slot.idleSince = time;
      const spare = stock.size > min && stock.size - stock.active > minIdle;
      if (spare && time - slot.idleSince >= idleTimeoutMs) this.#owner.expire(slot);
      else if (time - slot.provenAt >= keepaliveMs) this.#owner.check(slot);
    }
  }

  #sweepLeases(time: number): void {
    for (const loan of this.#stock.loans) {
      if (loan.since === UNSTAMPED) loan.since = time;
      const heldMs = Math.floor(time - loan.since);
      if (loan.overdue || heldMs < this.#settings.leakAfterMs) continue;
      loan.overdue = true;
      this.#owner.leaked({ type: 'leak', heldMs, ...(loan.stack && { stack: loan.stack.stack }) });
    }
  }

  #sweepHealth(time: number): void {
    const isQuiet = !this.signOfLife && time - this.#quietSince >= QUIET_MS;
    const due = this.watchers > 0 && (isQuiet || time >= this.#lookAgainAt);
    if (time >= this.#lookAgainAt) this.#lookAgainAt = Infinity;
    if (due || this.signOfLife) this.#quietSince = time;
    this.signOfLife = false;
    if (due) this.#owner.probe();
  }
}
