import { isPermanent } from '../base/errors.js';
import { backoffMs, later, now, type Timer } from '../base/time.js';
import { runHook } from './hook.js';
import type { PoolSettings } from './options.js';
import { OUTSIDE, Slot } from './stock.js';
import type { Hooks } from './types.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
/** The longest pause while callers wait with no connection to hope for. */
const HURRIED_PAUSE_MS = 250;
/** A connection that dies unused this young was as good as refused. */
const STILLBORN_MS = 1000;

export interface ConnectorOwner<T> {
  opened(slot: Slot<T>, tookMs: number): void;
  failed(cause: unknown): void;
  /** A connection called `evict` or `retire`. */
  ended(slot: Slot<T>, reason: 'invalid' | 'expired', cause?: unknown): void;
  /** A pause is over. */
  ready(): void;
}

/** Opens connections: a few at a time, and one at a time with growing pauses while they fail. */
export class Connector<T> {
  /** Failures in a row. Connects that were under way together count once. */
  failures = 0;
  lastFailure: unknown = undefined;
  failedAt = -Infinity;
  readonly #settings: PoolSettings;
  readonly #create: Hooks<T>['create'];
  readonly #owner: ConnectorOwner<T>;
  readonly #underWay = new Map<Slot<T>, AbortController>();
  #pauseMs = 0;
  #stillborn = 0;
  #stillbornAt = -Infinity;
  #calmAt = 0;
  #timer: Timer | undefined;
  #timerAt = Infinity;

  constructor(settings: PoolSettings, create: Hooks<T>['create'], owner: ConnectorOwner<T>) {
    this.#settings = settings;
    this.#create = create;
    this.#owner = owner;
  }

  get creating(): number {
    return this.#underWay.size;
  }

  /** The last failure says that trying again cannot help. */
  get hopeless(): boolean {
    return this.failures > 0 && isPermanent(this.lastFailure);
  }

  get exhausted(): boolean {
    return this.creating === 0 && (this.hopeless || this.failures >= this.#settings.createAttempts);
  }

  /** Starts up to `count` connects, or arranges to say when it may. `stranded` callers have no connection at all. */
  open(count: number, forCallers: boolean, stranded: boolean): void {
    const allowed = Math.min(count, (this.failures > 0 ? 1 : this.#settings.maxCreating) - this.creating);
    if (allowed <= 0) return;
    const pauseMs = stranded ? Math.min(this.#pauseMs, HURRIED_PAUSE_MS) : this.#pauseMs;
    const notBefore = Math.max(this.failures > 0 ? this.failedAt + pauseMs : 0, forCallers ? 0 : this.#calmAt);
    if (notBefore > now()) return this.wakeAt(notBefore);
    for (let i = 0; i < allowed; i++) this.#connect();
  }

  wakeAt(time: number): void {
    if (time >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = time;
    this.#timer = later(time - now(), () => {
      this.#timerAt = Infinity;
      this.#owner.ready();
    });
  }

  /** Slows background refills when a server accepts connections only to drop them. */
  noteDeath(slot: Slot<T>): void {
    const time = now();
    if (slot.uses > 0 || time - slot.openedAt > STILLBORN_MS) this.#stillborn = 0;
    else if (slot.openedAt >= this.#stillbornAt) {
      this.#stillbornAt = time;
      if (this.#stillborn++ > 0) this.#calmAt = time + backoffMs(this.#stillborn - 1, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    }
  }

  /** Marks the connections being opened, so that they are closed on arrival. */
  clear(): void {
    for (const slot of this.#underWay.keys()) slot.retiring ??= 'cleared';
  }

  abort(reason: unknown): void {
    clearTimeout(this.#timer);
    for (const control of this.#underWay.values()) control.abort(reason);
  }

  #connect(): void {
    const slot = new Slot<T>();
    const control = new AbortController();
    const { failures } = this;
    const began = now();
    let earlyDeath: { reason: 'invalid' | 'expired'; cause: unknown } | undefined;
    const end = (reason: 'invalid' | 'expired', cause?: unknown): void => {
      if (slot.state === OUTSIDE) earlyDeath ??= { reason, cause };
      else this.#owner.ended(slot, reason, cause);
    };
    const arrive = (value: T): void => {
      slot.value = value;
      slot.openedAt = now();
      this.#owner.opened(slot, slot.openedAt - began);
    };
    const fail = (cause: unknown): void => {
      this.#underWay.delete(slot);
      if (this.failures <= failures) this.failures++;
      this.lastFailure = cause;
      this.failedAt = now();
      this.#pauseMs = backoffMs(this.failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    };
    this.#underWay.set(slot, control);
    runHook<T>({
      name: 'create',
      timeoutMs: this.#settings.createTimeoutMs,
      control,
      // Always asynchronous, so that an outcome never interrupts the loop that starts connects.
      call: async () =>
        this.#create({ signal: control.signal, evict: (cause) => end('invalid', cause), retire: () => end('expired') }),
      succeeded: (value) => {
        if (earlyDeath === undefined) {
          this.#underWay.delete(slot);
          this.failures = 0;
          return arrive(value);
        }
        slot.retiring = 'late';
        fail(
          earlyDeath.cause instanceof Error
            ? earlyDeath.cause
            : new Error('the connection ended as soon as it was made'),
        );
        arrive(value);
        this.#owner.failed(this.lastFailure);
      },
      failed: (cause) => {
        fail(cause);
        this.#owner.failed(cause);
      },
      late: (value) => {
        slot.retiring = 'late';
        arrive(value);
      },
    });
  }
}
