import { MillpondError, messageOf } from '../base/errors.js';
import type { DestroyReason, Observers } from '../base/events.js';
import { checkOptions } from '../base/options.js';
import { later, now } from '../base/time.js';
import { AutoSize } from './auto-size.js';
import { Connector } from './connector.js';
import { runHook } from './hook.js';
import { type Diagnosis, Lender } from './lender.js';
import { type Ending, Loan, type Outcome } from './loan.js';
import { POOL_OPTIONS, type PoolSettings } from './options.js';
import type { Borrow } from './queue.js';
import {
  CHECKING,
  CLOSING,
  DOUBTED,
  FULL,
  IDLE,
  OUTSIDE,
  SHARED,
  type Slot,
  type State,
  Stock,
  UNSTAMPED,
} from './stock.js';
import type { Bounds, Hooks, Pool, PoolStats } from './types.js';
import { Upkeep } from './upkeep.js';

/** `growAboveWaitRatio` holds a caller back no longer than this. */
const PATIENCE_MS = 50;
/** A connection just opened or checked for a caller reaches that caller, even with `validateAfterIdleMs: 0`. */
const HANDOVER_MS = 10;

/** The cluster that a node's pool belongs to, as the pool sees it. */
export interface Parent<T> {
  /** Whether it wants to know how long leases last. */
  readonly timesLeases: boolean;
  /** The most leases on all of this pool's connections together. */
  readonly maxLeases: number;
  /** Some node has worked, so a node that is down keeps trying. */
  readonly hasWorked: boolean;
  /** The cluster's own queue. */
  readonly waiting: number;
  readonly waitingSince: number;
  /** Connections that this node should provide for that queue. */
  demand(): number;
  serve(): void;
  connected(): void;
  connectFailed(cause: unknown): void;
  /** A connection failed validation, or died in use. */
  lost(cause: unknown): void;
  reported(loan: Loan<T>, outcome: Outcome, method: string | undefined): void;
}

/** A `start()` under way. */
interface Starting {
  readonly createdBefore: number;
  readonly callers: { resolve: () => void; reject: (error: unknown) => void }[];
}

export function checkBounds(subject: string, { min, max }: PoolSettings, bounds: Bounds): Required<Bounds> {
  const table = { min: { ...POOL_OPTIONS.min, default: min }, max: { ...POOL_OPTIONS.max, default: max } };
  return checkOptions(subject, table, bounds);
}

/** The state machine: which connection is lent, checked, opened or closed next. */
export class PoolCore<T> extends Lender<T> implements Pool<T> {
  /** How many connections may be in use. */
  limit: number;
  down = false;
  readonly #hooks: Hooks<T>;
  readonly #parent: Parent<T> | undefined;
  readonly #stock = new Stock<T>();
  readonly #connector: Connector<T>;
  readonly #upkeep: Upkeep<T>;
  readonly #sizer: AutoSize | undefined;
  readonly #totals = { borrows: 0, created: 0, destroyed: 0, invalid: 0, connectFailures: 0, leaks: 0 };
  #changed = false;
  #started = false;
  #hasWorked = false;
  /** One connection is wanted though nobody waits: by the cluster for its next caller, or only to see that it can be made. */
  #extra: 'spare' | 'probe' | undefined;
  #starting: Starting | undefined;
  #onDrained: (() => void) | undefined;
  #pastDeadline = false;

  constructor(settings: PoolSettings, hooks: Hooks<T>, observers: Observers, node?: string, parent?: Parent<T>) {
    super(settings, observers, node);
    this.#sizer = settings.autoSize ? new AutoSize(settings.min, settings.max) : undefined;
    this.limit = this.#sizer?.limit ?? settings.max;
    this.#hooks = hooks;
    this.#parent = parent;
    this.#connector = new Connector(settings, hooks.create, {
      opened: (slot, tookMs) => this.#opened(slot, tookMs),
      failed: (cause) => this.#connectFailed(cause),
      ended: (slot, reason, cause) => this.#ended(slot, reason, cause),
      ready: () => this.serve(),
    });
    this.#upkeep = new Upkeep(settings, this.#stock, {
      expire: (slot) => this.#retire(slot, 'idle'),
      check: (slot) => this.#check(slot),
      probe: () => this.#probe(),
      sample: (time) => this.#sample(time),
      leaked: (event) => {
        this.#totals.leaks++;
        this.emit(event);
      },
    });
  }

  get leases(): number {
    return this.#stock.loans.length;
  }

  /** When a connect last failed. */
  get failedAt(): number {
    return this.#connector.failedAt;
  }

  /** Some connection is not in use, or could be opened. */
  get hasHeadroom(): boolean {
    return this.#stock.active < this.limit && this.#leasesLeft > 0;
  }

  get #leasesLeft(): number {
    return (this.#parent?.maxLeases ?? Infinity) - this.leases;
  }

  async begin(): Promise<void> {
    if (this.closing) throw this.closedError();
    const started = new Promise<void>((resolve, reject) => {
      this.#starting ??= { createdBefore: this.#totals.created, callers: [] };
      this.#starting.callers.push({ resolve, reject });
    });
    this.#started = true;
    this.#connector.failures = 0;
    this.serve();
    return started;
  }

  stats(): PoolStats {
    const { size, active } = this.#stock;
    const { name, min, max, minIdle, maxIdle } = this.settings;
    return {
      name,
      size,
      idle: size - active,
      active,
      leases: this.leases,
      overdue: this.#stock.loans.filter((loan) => loan.overdue).length,
      waiting: this.queue.size,
      creating: this.#connector.creating,
      min,
      max,
      minIdle: Math.min(minIdle, max),
      maxIdle: Math.min(maxIdle, max),
      limit: this.limit,
      down: this.down,
      timeouts: this.timeouts,
      refused: this.refused,
      ...this.#totals,
    };
  }

  diagnose(): Diagnosis {
    return {
      longestLeaseMs: this.#upkeep.longestLeaseMs(),
      validating: this.#stock.count(CHECKING) + this.#stock.count(DOUBTED),
      connectFailure: this.#connector.failures > 0 ? this.#connector.lastFailure : undefined,
    };
  }

  resize(bounds: Bounds): void {
    Object.assign(this.settings, checkBounds(this.subject, this.settings, bounds));
    this.#sizer?.bound(this.settings.min, this.settings.max);
    this.#setLimit(this.#sizer?.limit ?? this.settings.max);
  }

  clear(): void {
    this.#connector.clear();
    this.#retireAll('cleared');
  }

  watch(): () => void {
    let watching = 1;
    this.#upkeep.watchers++;
    if (!this.closing) this.#upkeep.start();
    return () => {
      this.#upkeep.watchers -= watching;
      watching = 0;
    };
  }

  /** Starts keeping `min` and `minIdle`, with nobody waiting for the outcome. */
  warmUp(): void {
    this.#started = true;
    this.serve();
  }

  /** Asks for a connection to be made ready, though nobody waits for it yet. */
  prepareSpare(): void {
    if (this.#extra === 'spare') return;
    this.#extra = 'spare';
    this.provide();
  }

  // Lending

  /** The connection that `take` would lend. */
  ready(request: Borrow): Slot<T> | undefined {
    const { shared } = this.#stock;
    if (this.#leasesLeft <= 0) return undefined;
    if (shared.length > 0 && !request.exclusive) return shared[shared.length - 1];
    const slot = this.#nextIdle();
    return slot !== undefined && this.hasHeadroom && !this.#isStale(slot) ? slot : undefined;
  }

  take(request: Borrow, since?: number): Loan<T> | undefined {
    const slot = this.ready(request);
    return slot === undefined ? undefined : this.lend(slot, request, since);
  }

  lend(slot: Slot<T>, request: Borrow, since: number | undefined): Loan<T> {
    const loan = new Loan(this, slot);
    loan.stack = request.stack;
    slot.leases++;
    slot.exclusive = request.exclusive === true;
    if (++slot.uses >= slot.maxUses) slot.retiring = 'expired';
    this.#stock.move(slot, this.#hasRoom(slot) ? SHARED : FULL);
    this.#stock.addLoan(loan);
    this.#totals.borrows++;
    const { meters } = this.observers;
    if (meters.length > 0 || this.#parent?.timesLeases) {
      loan.timed = true;
      loan.since = now();
      for (const meter of meters) meter.wait(since === undefined ? 0 : Math.max(0, loan.since - since), this.node);
    }
    if (this.settings.minIdle > 0) this.serve();
    return loan;
  }

  reported(loan: Loan<T>, outcome: Outcome, method: string | undefined): void {
    this.#parent?.reported(loan, outcome, method);
  }

  takeBack(loan: Loan<T>, slot: Slot<T>, ending: Ending): void {
    this.#stock.removeLoan(loan);
    slot.leases--;
    const heldMs = loan.timed ? now() - loan.since : 0;
    if (loan.timed) for (const meter of this.observers.meters) meter.use(heldMs, this.node);
    if (slot.state !== SHARED && slot.state !== FULL) return;
    if (loan.outcome === undefined) {
      const outcome = ending === 'release' ? 'success' : ending === 'destroy' ? 'failure' : 'none';
      this.reported(loan, slot.retiring === 'invalid' ? 'none' : outcome, undefined);
    }
    if (ending === 'destroy' || ending === 'discard') slot.retiring ??= 'requested';
    else if (ending === 'recheck' || this.settings.validateOnReturn) slot.suspect = this.#hooks.validate !== undefined;
    if (ending === 'release') this.#upkeep.signOfLife = true;
    slot.idleSince = UNSTAMPED;
    this.#place(slot);
    // Nearly every return ends in a handover or a plain rest, after which nothing else has changed.
    const { concurrency, maxIdle, max } = this.settings;
    const rests = (slot.state as State) === IDLE && this.queue.size === 0 && this.#stock.idle.length <= maxIdle;
    const routine = (rests || (slot.state === FULL && concurrency === 1)) && this.#stock.slots.size <= max;
    if (!routine || this.closing || this.#parent !== undefined) this.serve();
  }

  #nextIdle(): Slot<T> | undefined {
    const { idle } = this.#stock;
    return idle.length === 0 ? undefined : idle[this.settings.order === 'lifo' ? idle.length - 1 : 0];
  }

  #isStale(slot: Slot<T>): boolean {
    return this.#hooks.validate !== undefined && now() >= slot.trustedUntil;
  }

  #hasRoom(slot: Slot<T>): boolean {
    if (slot.leases >= this.settings.concurrency || slot.exclusive) return false;
    return slot.retiring === undefined && !slot.suspect && this.#stock.active <= this.limit;
  }

  /** Puts a connection where it now belongs. `proven` means that it was opened or validated this moment. */
  #place(slot: Slot<T>, proven = false): void {
    if (slot.leases > 0) return this.#stock.move(slot, this.#hasRoom(slot) ? SHARED : FULL);
    if (slot.retiring !== undefined) return this.#destroy(slot, slot.retiring);
    if (slot.suspect) return this.#check(slot);
    const { order, validateAfterIdleMs } = this.settings;
    const waiter = this.#parent === undefined ? this.queue.next : undefined;
    if (waiter !== undefined && this.#stock.active - Number(slot.state === FULL) < this.limit) {
      if (!proven && validateAfterIdleMs === 0 && this.#hooks.validate !== undefined) return this.#check(slot);
      const { request, since } = waiter;
      this.queue.removeServed(waiter);
      return waiter.grant(this.lend(slot, request, since));
    }
    let toFront = false;
    if (this.#hooks.validate !== undefined) {
      const wanted = this.#needed() > 0;
      slot.provenAt = now();
      slot.trustedUntil =
        slot.provenAt + (proven && wanted ? Math.max(validateAfterIdleMs, HANDOVER_MS) : validateAfterIdleMs);
      // A waiting caller must find it first; a mere keepalive must not make it look recently used.
      toFront = wanted ? order === 'fifo' : slot.idleSince !== UNSTAMPED;
    }
    this.#stock.move(slot, IDLE, toFront);
  }

  // Balancing

  override serve(): void {
    this.#changed = true;
    super.serve();
  }

  /** The cluster's demand has changed. It is told nothing in return, or the two would call each other for ever. */
  provide(): void {
    super.serve();
  }

  protected override get saturated(): boolean {
    return !this.hasHeadroom && this.#stock.shared.length === 0;
  }

  protected balance(): void {
    // The cluster takes only for callers who came before ours.
    if (this.#changed) {
      this.#changed = false;
      this.#parent?.serve();
    }
    while (this.serveFirst()) this.#parent?.serve();
    const needed = this.#needed();
    this.#started ||= needed > 0;
    if (this.#starting !== undefined) this.#reviewStart(this.#starting);
    if (this.closing && needed === 0) return this.#finishClosing();
    this.#trim(needed);
    if (this.hasHeadroom) this.#grow(needed - this.#checkFor(needed));
  }

  /** Connections that waiting callers, and the cluster, are asking for. */
  #needed(): number {
    const forCallers = this.queue.connectionsNeeded(this.settings.concurrency) + (this.#parent?.demand() ?? 0);
    if (forCallers === 0) return this.#extra === 'spare' && !this.closing ? 1 : 0;
    return Math.min(forCallers, Math.max(1, Math.ceil(this.#leasesLeft / this.settings.concurrency)));
  }

  #trim(needed: number): void {
    const stock = this.#stock;
    const { min, max, maxIdle } = this.settings;
    while (stock.idle.length > 0 && (stock.size > max || (stock.idle.length > maxIdle + needed && stock.size > min))) {
      this.#destroy(stock.idle[0] as Slot<T>, 'surplus');
    }
  }

  /** Validates stale connections for waiting callers, and returns how many connections are ready or soon will be. */
  #checkFor(needed: number): number {
    const stock = this.#stock;
    let coming = stock.count(CHECKING);
    for (; coming < needed; coming++) {
      const slot = this.#nextIdle();
      if (slot === undefined) break;
      if (this.#isStale(slot)) this.#check(slot);
      else {
        if (this.#extra === 'spare') this.#extra = undefined;
        return needed;
      }
    }
    return Math.min(coming, needed);
  }

  #grow(unserved: number): void {
    const stock = this.#stock;
    const connector = this.#connector;
    const forCallers = unserved > 0 && this.#mayGrowNow() ? unserved : 0;
    const wanted = Math.max(forCallers, this.#wantedInBackground(forCallers));
    if (wanted <= 0) return;
    const count = Math.min(wanted, this.limit - stock.slots.size) - connector.creating;
    connector.open(count, forCallers > 0 && this.#extra !== 'spare', forCallers > 0 && stock.size === 0);
  }

  #mayGrowNow(): boolean {
    const ratio = this.settings.growAboveWaitRatio;
    if (ratio === 0 || this.queue.size + (this.#parent?.waiting ?? 0) > ratio * this.#stock.size) return true;
    const growAt = Math.min(this.queue.since, this.#parent?.waitingSince ?? Infinity) + PATIENCE_MS;
    if (growAt <= now()) return true;
    this.#connector.wakeAt(growAt);
    return false;
  }

  #wantedInBackground(forCallers: number): number {
    if (this.closing) return 0;
    if (this.#starting !== undefined && !this.#hasWorked) return 1;
    const stock = this.#stock;
    const probe = this.#extra === 'probe' || this.#starting !== undefined ? 1 - stock.size : 0;
    if (!this.#started || this.#connector.hopeless) return probe;
    if (this.down) return this.#hasWorked || this.#parent?.hasWorked ? 1 : probe;
    const { min, minIdle } = this.settings;
    if (minIdle === 0) return Math.max(probe, min - stock.size);
    return Math.max(probe, min - stock.size, minIdle + forCallers - (stock.size - stock.active));
  }

  #reviewStart({ createdBefore }: Starting): void {
    const { min, minIdle } = this.settings;
    const { size } = this.#stock;
    // Those that have died since count too, or a server that drops each one would hold up start() for ever.
    const opened = Math.max(size, size > 0 ? this.#totals.created - createdBefore : 0);
    const enough = opened >= Math.min(Math.max(min, minIdle, 1), this.limit);
    if (this.closing) this.#endStart(this.closedError());
    else if (enough || (size > 0 && this.#connector.exhausted)) this.#endStart();
  }

  #endStart(error?: MillpondError): void {
    for (const { resolve, reject } of this.#starting?.callers ?? []) {
      if (error === undefined) resolve();
      else reject(error);
    }
    this.#starting = undefined;
  }

  #sample(time: number): void {
    const sizer = this.#sizer as AutoSize;
    const { best } = sizer;
    const waiting = this.queue.size + (this.#parent?.waiting ?? 0);
    sizer.observe({ time, completed: this.#totals.borrows - this.leases, active: this.#stock.active, waiting });
    if (sizer.best !== best) this.emit({ type: 'limit', limit: sizer.best });
    if (sizer.limit !== this.limit) this.#setLimit(sizer.limit);
  }

  #setLimit(limit: number): void {
    this.limit = limit;
    for (const slot of this.#stock.shared.slice()) this.#place(slot);
    this.serve();
  }

  // Opening

  #opened(slot: Slot<T>, tookMs: number): void {
    this.#totals.created++;
    this.emit({ type: 'created' });
    if (this.#pastDeadline) slot.retiring ??= 'closed';
    if (slot.retiring !== 'late' && !this.#pastDeadline) this.#welcome(slot, tookMs);
    this.#place(slot, true);
    this.serve();
  }

  #welcome(slot: Slot<T>, tookMs: number): void {
    const { maxLifetimeMs, maxUses, min, minIdle } = this.settings;
    const share = 1 - Math.random() / 10;
    slot.maxUses = Math.ceil(maxUses * share);
    if (maxLifetimeMs < Infinity) slot.lifetime = later(maxLifetimeMs * share, () => this.#retire(slot, 'expired'));
    // An idle connection holds a worker on some servers, so a probe's is not kept.
    if (this.#extra === 'probe' && this.#needed() + min + minIdle === 0 && !this.#starting) slot.retiring ??= 'surplus';
    if (this.#extra === 'probe') this.#extra = undefined;
    for (const meter of this.observers.meters) meter.connect(tookMs, this.node);
    if (this.down) this.emit({ type: 'up' });
    this.down = false;
    this.#hasWorked = this.#upkeep.signOfLife = true;
    this.#upkeep.start();
    this.#parent?.connected();
  }

  #connectFailed(cause: unknown): void {
    if (this.closing && this.#needed() === 0) return this.serve();
    this.#totals.connectFailures++;
    this.emit({ type: 'connectFailed', cause });
    if (this.#extra === 'spare') this.#extra = undefined;
    const stranded = this.#stock.size === 0 && this.#connector.exhausted;
    if (stranded) {
      if (!this.down) this.emit({ type: 'down', cause });
      this.down = true;
      this.#extra = undefined;
    }
    this.#parent?.connectFailed(cause);
    if (stranded) {
      const error = new MillpondError('CONNECT_FAILED', `${this.subject}: cannot connect: ${messageOf(cause)}`, {
        cause,
      });
      this.#endStart(error);
      this.queue.failAll(error);
    }
    this.serve();
  }

  // Checking

  #check(slot: Slot<T>, state: typeof CHECKING | typeof DOUBTED = CHECKING): void {
    const { validate } = this.#hooks;
    if (validate === undefined) return;
    this.#stock.move(slot, state);
    slot.suspect = false;
    const control = new AbortController();
    const failed = (cause: unknown, timedOut: boolean): void => {
      if (slot.state !== state) return;
      // A firewall that dropped one connection has dropped them all: find out together.
      if (timedOut) for (const other of this.#stock.idle.slice()) if (other.state === IDLE) this.#check(other, DOUBTED);
      if (timedOut) this.#parent?.lost(cause);
      this.#ended(slot, 'invalid', cause);
    };
    runHook<unknown>({
      name: 'validate',
      timeoutMs: this.settings.validateTimeoutMs,
      control,
      call: () => validate(slot.value, control),
      failed,
      succeeded: (verdict) => {
        if (!verdict && verdict !== undefined) return failed(new Error('validate said that it is dead'), false);
        if (slot.state !== state) return;
        this.#upkeep.signOfLife = true;
        this.#place(slot, true);
        this.serve();
      },
    });
  }

  #probe(): void {
    const slot = this.#nextIdle();
    if (slot !== undefined) this.#check(slot);
    else if (this.#stock.size === 0) this.#extra ??= 'probe';
    this.serve();
  }

  // Closing

  /** A connection died, or its server ended it. */
  #ended(slot: Slot<T>, reason: 'invalid' | 'expired', cause: unknown): void {
    if (slot.state === CLOSING || slot.state === OUTSIDE || slot.retiring === 'invalid') return;
    slot.retiring = reason;
    if (reason === 'invalid') {
      this.#totals.invalid++;
      this.emit({ type: 'invalid', cause });
      if (slot.leases > 0) this.#parent?.lost(cause);
    }
    this.#connector.noteDeath(slot);
    const stock = this.#stock;
    if (this.#upkeep.watchers > 0 && [...stock.slots].every((other) => other.retiring || other.state === CLOSING)) {
      this.#extra ??= 'probe';
      this.#upkeep.lookAgainSoon();
    }
    this.#retire(slot, reason);
  }

  /** Stops lending a connection, and closes it as soon as no lease is on it. */
  #retire(slot: Slot<T>, reason: DestroyReason): void {
    if (slot.state === CLOSING || slot.state === OUTSIDE) return;
    slot.retiring ??= reason;
    this.#place(slot);
    this.serve();
  }

  #retireAll(reason: DestroyReason): void {
    const slots = [...this.#stock.slots];
    // All are marked and set aside before any is closed, since closing one hands out the others.
    for (const slot of slots) {
      slot.retiring ??= reason;
      if (slot.state === IDLE || slot.state === SHARED) this.#stock.move(slot, slot.leases > 0 ? FULL : DOUBTED);
    }
    for (const slot of slots) this.#retire(slot, reason);
  }

  #destroy(slot: Slot<T>, reason: DestroyReason): void {
    this.#stock.move(slot, CLOSING);
    clearTimeout(slot.lifetime);
    const done = (failure?: { cause: unknown }): void => {
      this.#stock.move(slot, OUTSIDE);
      this.#totals.destroyed++;
      this.emit({ type: 'destroyed', reason, ...failure });
      this.serve();
    };
    runHook({
      name: 'destroy',
      timeoutMs: this.settings.destroyTimeoutMs,
      call: () => this.#hooks.destroy?.(slot.value),
      succeeded: () => done(),
      failed: (cause) => done({ cause }),
    });
  }

  protected drain(): Promise<void> {
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      if (this.down) this.queue.failAll(this.closedError(this.#connector.lastFailure));
      this.serve();
    });
  }

  cutOff(): void {
    this.#pastDeadline = true;
    this.queue.failAll(this.closedError(this.diagnose().connectFailure));
    for (const slot of this.#stock.slots) if (slot.state !== CLOSING) this.#destroy(slot, 'closed');
    this.serve();
  }

  /** Nobody waits any more: closes whatever is not on loan. */
  #finishClosing(): void {
    const stock = this.#stock;
    this.#connector.abort(this.closedError());
    for (const slot of stock.slots) if (slot.state !== CLOSING && slot.leases === 0) this.#destroy(slot, 'closed');
    if (stock.slots.size > 0 || (this.#connector.creating > 0 && !this.#pastDeadline)) return;
    this.#upkeep.stop();
    this.#onDrained?.();
  }
}
