import { MillpondError } from '../base/errors.js';
import { type EventBody, Observers } from '../base/events.js';
import { checkOptions } from '../base/options.js';
import { Ring } from '../base/ring.js';
import { kindOf } from '../base/text.js';
import { Alarm, now } from '../base/time.js';
import type { PoolCore } from '../pool/core.js';
import { combine, type Diagnosis } from '../pool/diagnosis.js';
import { BORROW_OPTIONS, Lender } from '../pool/lender.js';
import { sum, TOTALS, USAGE } from '../pool/totals.js';
import type { Hooks } from '../pool/types.js';
import type { Borrow, Waiter } from '../pool/waiter.js';
import { Budget } from './budget.js';
import { Entry, type EntryOwner } from './entry.js';
import { KEYED_OPTIONS, type KeyedSettings, perKey } from './options.js';
import type { KeyedBounds, KeyedHooks, KeyedPool, KeyedStats } from './types.js';

/** A key whose connects fail is remembered this long after its last try, so that its next caller does not retry at once. */
const REMEMBER_FAILURE_MS = 2000;

const KEYED_BORROW_OPTIONS = [...BORROW_OPTIONS, 'key'];
const CLEAR_OPTIONS = { key: { kind: 'string', help: 'Whose connections to retire' } } as const;

/** Monitors see one pool, of which one key's outage or limit says nothing. */
class KeyedObservers extends Observers {
  override emit(body: EventBody): void {
    if (body.type !== 'down' && body.type !== 'up' && body.type !== 'limit') super.emit(body);
  }
}

/** A pool for each key in use. Callers wait in their key's own queue, and keys wait in the budget. */
export class KeyedCore<T> extends Lender<T> implements KeyedPool<T>, EntryOwner<T> {
  #hooks: KeyedHooks<T>;
  readonly #budget: Budget<T>;
  readonly #entries = new Map<string, Entry<T>>();
  /** Keys with no connection and no caller, kept only for their failures. */
  readonly #unused = new Ring<Entry<T>>();
  readonly #alarm = new Alarm(() => this.#forgetFailures());
  #waiting = 0;
  /** What forgotten keys added to the totals, which never go down. */
  #bygone = sum(TOTALS, []);

  constructor(settings: KeyedSettings, hooks: KeyedHooks<T>) {
    super(perKey(settings), new KeyedObservers(settings.name));
    this.#hooks = hooks;
    this.#budget = new Budget(settings.maxTotal);
  }

  protected override get borrowOptions(): readonly string[] {
    return KEYED_BORROW_OPTIONS;
  }

  get #pools(): PoolCore<T>[] {
    return Array.from(this.#entries.values(), ({ pool }) => pool);
  }

  /** There is nothing to open until a key is known. */
  async begin(): Promise<void> {
    if (this.closing) throw this.closedError();
  }

  watch(): () => void {
    return () => {};
  }

  stats(): KeyedStats {
    const { maxTotal } = this.#budget;
    const usage = sum(USAGE, [{ refused: this.refused }, this.#bygone, ...this.#pools.map((pool) => pool.stats())]);
    const bounds = { min: 0, max: maxTotal, minIdle: 0, maxIdle: maxTotal, limit: maxTotal };
    const keys = this.#entries.size - this.#unused.size;
    return { name: this.name, ...usage, ...bounds, down: false, closed: this.closing, keys };
  }

  diagnose(): Diagnosis {
    return combine(Array.from(this.#budget.holders, ({ pool }) => pool.ownDiagnosis()));
  }

  resize(bounds: KeyedBounds): void {
    const table = {
      max: { ...KEYED_OPTIONS.max, default: this.settings.max },
      maxTotal: { ...KEYED_OPTIONS.maxTotal, default: this.#budget.maxTotal },
    };
    this.reconfigure({ ...this.settings, ...checkOptions<Required<KeyedBounds>>(this.subject, table, bounds) });
  }

  /** Applies settings that have been checked. With new hooks, the present connections are retired as by `clear`. */
  reconfigure(settings: KeyedSettings, hooks?: KeyedHooks<T>): void {
    const shared = perKey(settings);
    this.#hooks = hooks ?? this.#hooks;
    this.#budget.maxTotal = settings.maxTotal;
    Object.assign(this.settings, shared);
    for (const pool of this.#pools) pool.adopt(shared);
    for (const { key, pool } of Array.from(this.#entries.values()))
      pool.reconfigure(shared, hooks && this.#hooksFor(key));
    this.serve();
  }

  clear(options: { key?: string } = {}): void {
    const { key } = checkOptions<{ key?: string }>(this.subject, CLEAR_OPTIONS, options);
    if (key !== undefined) this.#entries.get(key)?.pool.clear();
    // A key that is there but undefined is a slip, which must not cost every tenant its connections.
    else if ('key' in options) throw this.#keyError(key);
    else for (const pool of this.#pools) pool.clear();
  }

  // Lending

  override route({ key }: Borrow): Lender<T> {
    return (this.#entries.get(key as string) ?? this.#admit(key)).pool;
  }

  /** Nobody waits in this lender's own queue. */
  find(): undefined {
    return undefined;
  }

  override enqueue(waiter: Waiter<T>): void {
    const entry = this.#entries.get(waiter.request.key as string) as Entry<T>;
    const { maxWaiting } = this.settings;
    const { pool } = entry;
    const isFull =
      maxWaiting > 0 ? this.#waiting >= maxWaiting : pool.isFull() || !(pool.hasVacancy || this.#budget.hasRoom);
    if (isFull && !pool.makeRoom(waiter.request)) {
      // A key that came only for this caller is forgotten again.
      pool.serve();
      throw this.refusal();
    }
    pool.queue.push(waiter, waiter.request.timeoutMs ?? this.settings.acquireTimeoutMs);
    this.#countWaiting(entry);
    // One more caller changes nothing for a key that waits for a place already.
    if (pool.hasVacancy || (pool.hasHeadroom && entry.wanted === 0)) pool.serve();
  }

  protected balance(): void {
    this.#budget.share();
  }

  // What the keys ask and tell

  changed(entry: Entry<T>): void {
    this.#budget.count(entry);
    if (this.#budget.isContested && entry.pool.queue.size > 0) this.#budget.reclaim(entry);
  }

  permit(entry: Entry<T>, count: number): number {
    const allowed = this.#budget.permit(entry, count);
    this.#countWaiting(entry);
    if (entry.places + entry.waiting > 0) entry.links.unused.remove();
    else if (entry.pool.stranded && !entry.pool.closing) this.#remember(entry);
    else this.#forget(entry);
    if (this.#budget.isContested) this.serve();
    return allowed;
  }

  diagnoseKey(entry: Entry<T>, own: Diagnosis): Diagnosis {
    if (entry.wanted === 0) return own;
    const { taken, maxTotal } = this.#budget;
    const note = `all keys together hold ${taken} of maxTotal ${maxTotal}`;
    return { ...this.diagnose(), connectFailure: own.connectFailure, note };
  }

  // Closing

  protected async drain(): Promise<void> {
    this.#alarm.clear();
    await Promise.all(this.#pools.map((pool) => pool.shutDown()));
  }

  cutOff(): void {
    const pools = this.#pools;
    // All callers first, or a place freed by one key would start a connect for the next.
    for (const pool of pools) pool.queue.failAll(this.closedError(pool.ownDiagnosis().connectFailure));
    for (const pool of pools) pool.cutOff();
  }

  // The set of keys

  #admit(key: unknown): Entry<T> {
    if (typeof key !== 'string' || key === '') throw this.#keyError(key);
    const entry = new Entry(this, key, this.settings, this.#hooksFor(key));
    this.#entries.set(key, entry);
    return entry;
  }

  #keyError(key: unknown): MillpondError {
    const problem = key === undefined ? 'is required' : `must be text, not ${key === '' ? 'empty' : kindOf(key)}`;
    return new MillpondError('INVALID_OPTION', `${this.subject}: key: ${problem}`);
  }

  #hooksFor(key: string): Hooks<T> {
    const { create, destroy, validate, reset } = this.#hooks;
    return { create: ({ signal, evict, retire }) => create({ key, signal, evict, retire }), destroy, validate, reset };
  }

  #countWaiting(entry: Entry<T>): void {
    const { size } = entry.pool.queue;
    this.#waiting += size - entry.waiting;
    entry.waiting = size;
  }

  #remember(entry: Entry<T>): void {
    this.#unused.add(entry.links.unused);
    this.#alarm.set(now() + REMEMBER_FAILURE_MS);
  }

  #forgetFailures(): void {
    const time = now();
    for (let left = this.#unused.size; left > 0; left--) {
      const entry = this.#unused.rotate().item;
      if (time - entry.pool.failedAt >= REMEMBER_FAILURE_MS) this.#forget(entry);
    }
    if (this.#unused.size > 0) this.#alarm.set(time + REMEMBER_FAILURE_MS);
  }

  #forget(entry: Entry<T>): void {
    if (this.#entries.get(entry.key) !== entry) return;
    this.#entries.delete(entry.key);
    entry.links.unused.remove();
    this.#bygone = sum(TOTALS, [this.#bygone, entry.pool.stats()]);
    void entry.pool.shutDown();
  }
}
