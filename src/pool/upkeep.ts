import type { EventBody } from '../base/events.js';
import { Alarm, now, wallClock } from '../base/time.js';
import type { PoolSettings } from './options.js';
import { CLOSING, IDLE, type Slot, type Stock, UNSTAMPED } from './stock.js';

/** A watched pool that has shown no sign of life for this long is probed. */
const QUIET_MS = 10_000;
const SECOND_LOOK_MS = 500;
const SAMPLE_MS = 20;
const IDLE_SAMPLE_MS = 200;
/** The wall clock gains this much on the monotonic one only when the machine has slept. */
const SLEEP_MS = 50;

export interface UpkeepOwner<T> {
  retire(slots: Slot<T>[], reason: 'idle' | 'expired'): void;
  check(slot: Slot<T>): void;
  probe(): void;
  /** For `autoSize`. */
  sample(time: number): void;
  leaked(event: EventBody): void;
  /** It is time to call `sweep`. */
  due(): void;
}

/** What a pool does as time passes: expiry, shrinking, keepalives, leak reports and health probes. */
export class Upkeep<T> {
  watchers = 0;
  /** Set by the pool whenever a connection proves to work. */
  signOfLife = false;
  /** Nothing may be lent until `sweep` has been called. */
  due = false;
  readonly #settings: PoolSettings;
  readonly #stock: Stock<T>;
  readonly #owner: UpkeepOwner<T>;
  readonly #sweeper: Alarm;
  readonly #sampler: Alarm;
  #quietSince = now();
  #lookAgainAt = Infinity;
  #running = false;
  #sweptAt = 0;
  #sweptAtDate = 0;
  #dueAtDate = 0;

  constructor(settings: PoolSettings, stock: Stock<T>, owner: UpkeepOwner<T>) {
    this.#settings = settings;
    this.#stock = stock;
    this.#owner = owner;
    this.#sweeper = new Alarm(() => {
      this.due = true;
      owner.due();
    });
    this.#sampler = new Alarm(() => {
      if (!settings.autoSize) return;
      if (stock.size > 0) this.#keepSampling();
      owner.sample(now());
    });
  }

  get #periodMs(): number {
    const { idleTimeoutMs, keepaliveMs, leakAfterMs } = this.#settings;
    return Math.ceil(Math.min(idleTimeoutMs, keepaliveMs, leakAfterMs, QUIET_MS) / 10);
  }

  /**
   * Asked before lending, since after a freeze a caller may come before any timer fires.
   * It reads the wall clock, because the monotonic one stops while a laptop sleeps.
   */
  isBehind(): boolean {
    return (this.due ||= wallClock() >= this.#dueAtDate || !this.#sweeper.isSet);
  }

  /** Runs until the pool is empty and unwatched, so that a forgotten pool can be collected. */
  start(opened?: Slot<T>): void {
    const time = now();
    if (!this.#running) this.#restart(time);
    else if (this.isBehind()) return;
    if (opened !== undefined) this.#sweepBy(this.#endOfLife(opened), time);
  }

  stop(): void {
    this.#sweeper.clear();
    this.#sampler.clear();
    this.#running = false;
    this.due = false;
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

  sweep(): void {
    if (this.#stock.size === 0 && this.watchers === 0) return this.stop();
    const time = now();
    const awakeMs = time - this.#sweptAt;
    const sleptMs = Date.now() - this.#sweptAtDate - awakeMs;
    if (sleptMs > SLEEP_MS) for (const slot of this.#stock.slots) slot.age(sleptMs);
    const gapMs = awakeMs + (sleptMs > SLEEP_MS ? sleptMs : 0);
    this.#restart(time);
    this.#sweepLifetimes(time);
    this.#sweepIdle(time, gapMs > 2 * this.#periodMs ? gapMs : 0);
    this.#sweepLeases(time);
    this.#sweepHealth(time);
  }

  #restart(time: number): void {
    this.due = false;
    this.#running = true;
    this.#sweptAt = time;
    this.#sweptAtDate = Date.now();
    this.#dueAtDate = Infinity;
    this.#sweeper.clear();
    this.#sweepBy(time + this.#periodMs, time);
    if (this.#settings.autoSize) this.#keepSampling();
  }

  #sweepBy(dueAt: number, time: number): void {
    if (dueAt === Infinity) return;
    this.#sweeper.set(dueAt);
    this.#dueAtDate = Math.min(this.#dueAtDate, Date.now() + Math.ceil(dueAt - time));
  }

  #keepSampling(): void {
    if (!this.#sampler.isSet) this.#sampler.set(now() + (this.#stock.active > 0 ? SAMPLE_MS : IDLE_SAMPLE_MS));
  }

  #endOfLife(slot: Slot<T>): number {
    if (slot.retiring !== undefined || slot.state === CLOSING) return Infinity;
    return slot.openedAt + this.#settings.maxLifetimeMs * slot.lifeShare;
  }

  #sweepLifetimes(time: number): void {
    if (this.#settings.maxLifetimeMs === Infinity) return;
    const expired: Slot<T>[] = [];
    let next = Infinity;
    for (const slot of this.#stock.slots) {
      const end = this.#endOfLife(slot);
      if (end <= time) expired.push(slot);
      else next = Math.min(next, end);
    }
    this.#sweepBy(next, time);
    this.#owner.retire(expired, 'expired');
  }

  #sweepIdle(time: number, frozenMs: number): void {
    const { min, minIdle, idleTimeoutMs, keepaliveMs } = this.#settings;
    const stock = this.#stock;
    // Those that `min` keeps go too: nothing was watching over them.
    if (frozenMs >= idleTimeoutMs) return this.#owner.retire(stock.idle.slice(), 'idle');
    for (const slot of stock.idle.slice()) {
      if (slot.state !== IDLE) continue;
      if (slot.idleSince === UNSTAMPED) slot.idleSince = time - frozenMs;
      const spare = stock.size > min && stock.size - stock.active > minIdle;
      if (spare && time - slot.idleSince >= idleTimeoutMs) this.#owner.retire([slot], 'idle');
      else if (time - slot.provenAt >= keepaliveMs) this.#owner.check(slot);
    }
  }

  #sweepLeases(time: number): void {
    for (const loan of this.#stock.loans) {
      if (loan.since === UNSTAMPED) loan.since = time;
      const heldMs = Math.floor(time - loan.since);
      if (loan.overdue || heldMs < this.#settings.leakAfterMs) continue;
      loan.overdue = true;
      const stack = loan.request.stack?.stack;
      this.#owner.leaked({ type: 'leak', heldMs, ...(stack !== undefined && { stack }) });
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
