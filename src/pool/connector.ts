import { isPermanent } from '../base/errors.js';
import { Alarm, backoffMs, now } from '../base/time.js';
import { runHook } from './hook.js';
import type { PoolSettings } from './options.js';
import { OUTSIDE, type Slot } from './stock.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
/** The longest pause while callers wait with no connection to hope for. */
const HURRIED_PAUSE_MS = 250;
/** A connection that dies unused this young was as good as refused. */
const STILLBORN_MS = 1000;

export interface ConnectorOwner<T> {
  newSlot(): Slot<T>;
  opened(slot: Slot<T>): void;
  failed(cause: unknown): void;
  /** A connection called `evict` or `retire`. */
  ended(slot: Slot<T>, reason: 'invalid' | 'expired', cause?: unknown): void;
  /** A pause is over, or a place is free. */
  ready(): void;
}

interface Attempt {
  readonly control: AbortController;
  /** It follows a failure. */
  readonly isRetry: boolean;
  /** Its hooks have been replaced, so its failure says nothing. */
  outdated: boolean;
}

/** Opens connections: a few at a time, and one at a time with growing pauses while they fail. */
export class Connector<T> {
  /** Failures in a row. Connects that were under way together count once. */
  failures = 0;
  lastFailure: unknown = undefined;
  failedAt = -Infinity;
  readonly #settings: PoolSettings;
  readonly #owner: ConnectorOwner<T>;
  readonly #underWay = new Map<Slot<T>, Attempt>();
  readonly #alarm: Alarm;
  #pauseMs = 0;
  #stillborn = 0;
  #stillbornAt = -Infinity;
  #calmAt = 0;

  constructor(settings: PoolSettings, owner: ConnectorOwner<T>) {
    this.#settings = settings;
    this.#alarm = new Alarm(() => owner.ready());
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

  /** A connect has failed, and so have all that were under way beside it. */
  get failing(): boolean {
    return this.failures > 0 && [...this.#underWay.values()].every(({ isRetry }) => isRetry);
  }

  /** How many of `count` connects may start now. In a pause none may, and it says when. `stranded` callers have no connection at all. */
  allow(count: number, forCallers: boolean, stranded: boolean): number {
    const allowed = Math.min(count, (this.failures > 0 ? 1 : this.#settings.maxCreating) - this.creating);
    if (allowed <= 0) return 0;
    const pauseMs = stranded ? Math.min(this.#pauseMs, HURRIED_PAUSE_MS) : this.#pauseMs;
    const notBefore = Math.max(this.failures > 0 ? this.failedAt + pauseMs : 0, forCallers ? 0 : this.#calmAt);
    if (notBefore === 0 || notBefore <= now()) return allowed;
    this.wakeAt(notBefore);
    return 0;
  }

  open(count: number): void {
    for (let i = 0; i < count; i++) this.#connect();
  }

  wakeAt(time: number): void {
    this.#alarm.set(time);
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

  /** The pool has new hooks, which the failures of the old ones say nothing about. */
  startAfresh(): void {
    this.failures = this.#stillborn = this.#calmAt = 0;
    for (const attempt of this.#underWay.values()) attempt.outdated = true;
  }

  abort(reason: () => unknown): void {
    this.#alarm.clear();
    for (const { control } of this.#underWay.values()) if (!control.signal.aborted) control.abort(reason());
  }

  #connect(): void {
    const slot = this.#owner.newSlot();
    const control = new AbortController();
    const attempt: Attempt = { control, isRetry: this.failures > 0, outdated: false };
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
      slot.connectMs = slot.openedAt - began;
      this.#owner.opened(slot);
    };
    const fail = (cause: unknown): void => {
      this.#underWay.delete(slot);
      if (attempt.outdated) return;
      if (this.failures <= failures) this.failures++;
      this.lastFailure = cause;
      this.failedAt = now();
      this.#pauseMs = backoffMs(this.failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    };
    const report = (cause: unknown): void => (attempt.outdated ? this.#owner.ready() : this.#owner.failed(cause));
    this.#underWay.set(slot, attempt);
    const { create } = slot.hooks;
    runHook<T>({
      name: 'create',
      timeoutMs: this.#settings.createTimeoutMs,
      control,
      // Always asynchronous, so that an outcome never interrupts the loop that starts connects.
      call: async () =>
        create({ signal: control.signal, evict: (cause) => end('invalid', cause), retire: () => end('expired') }),
      succeeded: (value) => {
        if (earlyDeath === undefined) {
          this.#underWay.delete(slot);
          if (!attempt.outdated) this.failures = 0;
          return arrive(value);
        }
        slot.retiring = 'late';
        fail(
          earlyDeath.cause instanceof Error
            ? earlyDeath.cause
            : new Error('the connection ended as soon as it was made'),
        );
        arrive(value);
        report(this.lastFailure);
      },
      failed: (cause) => {
        fail(cause);
        report(cause);
      },
      late: (value) => {
        slot.retiring = 'late';
        arrive(value);
      },
    });
  }
}
