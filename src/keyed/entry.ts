import type { Observers } from '../base/events.js';
import { Link } from '../base/ring.js';
import { PoolCore } from '../pool/core.js';
import type { Diagnosis } from '../pool/diagnosis.js';
import type { PoolSettings } from '../pool/options.js';
import type { Parent } from '../pool/parent.js';
import type { Hooks } from '../pool/types.js';

/** The keyed pool, as one of its keys sees it. */
export interface EntryOwner<T> {
  readonly observers: Observers;
  changed(entry: Entry<T>): void;
  permit(entry: Entry<T>, count: number): number;
  diagnoseKey(entry: Entry<T>, own: Diagnosis): Diagnosis;
}

/** One key: its pool, and its standing among the others. */
export class Entry<T> implements Parent<T> {
  readonly key: string;
  readonly pool: PoolCore<T>;
  /** Its figures as they were last added to the sums. */
  places = 0;
  beingClosed = 0;
  waiting = 0;
  /** Connects that it would start if there were places. */
  wanted = 0;
  /** Places that it has been given and has yet to use. */
  reserved = 0;
  readonly links = {
    claim: new Link<Entry<T>>(this),
    idle: new Link<Entry<T>>(this),
    unused: new Link<Entry<T>>(this),
  };
  readonly #owner: EntryOwner<T>;

  constructor(owner: EntryOwner<T>, key: string, settings: PoolSettings, hooks: Hooks<T>) {
    this.key = key;
    this.#owner = owner;
    this.pool = new PoolCore(settings, hooks, owner.observers, undefined, this);
  }

  /** The places that it holds and means to keep. */
  get share(): number {
    return this.places - this.beingClosed + this.reserved;
  }

  changed(): void {
    this.#owner.changed(this);
  }

  permit(count: number): number {
    const { pool } = this;
    // Nothing is opened but for a caller, and a key that may be out of order takes one place at a time.
    const limit = pool.queue.size === 0 ? 0 : pool.size > 0 ? count : 1 - (pool.places - pool.beingClosed);
    return this.#owner.permit(this, Math.max(0, Math.min(count, limit)));
  }

  diagnose(own: Diagnosis): Diagnosis {
    return this.#owner.diagnoseKey(this, own);
  }
}
