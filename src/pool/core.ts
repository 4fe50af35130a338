import { MillpondError, messageOf } from '../base/errors.js';
import type { DestroyReason, Observers } from '../base/events.js';
import { checkOptions } from '../base/options.js';
import { now } from '../base/time.js';
import { AutoSize } from './auto-size.js';
import { Connector } from './connector.js';
import type { Diagnosis } from './diagnosis.js';
import { runHook } from './hook.js';
import { Lender } from './lender.js';
import type { Line } from './line.js';
import { type Ending, Loan, type Outcome } from './loan.js';
import { POOL_OPTIONS, type PoolSettings } from './options.js';
import type { Parent } from './parent.js';
import { lastTicket } from './queue.js';
import {
  CHECKING,
  CLOSING,
  DOUBTED,
  FULL,
  IDLE,
  OUTSIDE,
  SHARED,
  Slot,
  type State,
  Stock,
  UNSTAMPED,
} from './stock.js';
import type { Bounds, Hooks, Pool, PoolStats } from './types.js';
import { Upkeep } from './upkeep.js';
import type { Borrow } from './waiter.js';

/** `growAboveWaitRatio` holds a caller back no longer than this. */
const PATIENCE_MS = 50;
/** A connection just opened or checked for a caller reaches that caller, even with `validateAfterIdleMs: 0`. */
const HANDOVER_MS = 10;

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
  /** The most leases on all of its connections together. */
  maxLeases = Infinity;
  /** Notes when each lease begins, even with no meter. */
  timesLeases = false;
  #hooks: Hooks<T>;
  readonly #parent: Parent<T> | undefined;
  readonly #stock = new Stock<T>();
  readonly #connector: Connector<T>;
  readonly #upkeep: Upkeep<T>;
  #sizer: AutoSize | undefined;
  readonly #totals = { borrows: 0, created: 0, destroyed: 0, invalid: 0, connectFailures: 0, leaks: 0 };
  /** The last ticket given out before a lease last came back. */
  #returnTicket = 0;
  #started = false;
  #hasWorked = false;
  /** It keeps trying while it is down, though nobody waits. */
  #persistent = false;
  /** One connection is wanted though nobody waits: by the parent for its next caller, or only to see that it can be made. */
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
    this.#connector = new Connector(settings, {
      newSlot: () => new Slot(this, this.#hooks),
      opened: (slot) => this.#opened(slot),
      failed: (cause) => this.#connectFailed(cause),
      ended: (slot, reason, cause) => this.#ended(slot, reason, cause),
      ready: () => this.serve(),
    });
    this.#upkeep = new Upkeep(settings, this.#stock, {
      due: () => this.serve(),
      retire: (slots, reason) => this.#retireAll(slots, reason),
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

  /** Open connections. */
  get size(): number {
    return this.#stock.size;
  }

  /** Connections that count against `max`: open, being opened or being closed. */
  get places(): number {
    return this.#stock.slots.size + this.#connector.creating;
  }

  get beingClosed(): number {
    return this.#stock.count(CLOSING);
  }

  /** Its connects are failing, and it has no connection left. */
  get stranded(): boolean {
    return this.#stock.size === 0 && this.#connector.failing;
  }

  /** When a connect last failed. */
  get failedAt(): number {
    return this.#connector.failedAt;
  }

  /** Some connection is not in use, or could be opened. */
  get hasHeadroom(): boolean {
    return this.#stock.active < this.limit && this.leases < this.maxLeases;
  }

  /** Some connection could take a lease, though it may have to be validated first. */
  get hasVacancy(): boolean {
    const { idle, shared } = this.#stock;
    return shared.length > 0 ? this.leases < this.maxLeases : idle.length > 0 && this.hasHeadroom;
  }

  /** The connection that would be missed least: the longest idle, or else a shared one unless another is on its way out. */
  get expendable(): Slot<T> | undefined {
    const { idle, shared, slots } = this.#stock;
    if (idle.length > 0) return idle[0];
    return shared.length === 0 || [...slots].some(({ retiring }) => retiring) ? undefined : shared[0];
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
      closed: this.closing,
      timeouts: this.timeouts,
      refused: this.refused,
      ...this.#totals,
    };
  }

  diagnose(): Diagnosis {
    const own = this.ownDiagnosis();
    return this.#parent?.diagnose?.(own) ?? own;
  }

  ownDiagnosis(): Diagnosis {
    return {
      longestLeaseMs: this.#upkeep.longestLeaseMs(),
      validating: this.#stock.count(CHECKING) + this.#stock.count(DOUBTED),
      connectFailure: this.#connector.failures > 0 ? this.#connector.lastFailure : undefined,
      returnTicket: this.#returnTicket,
      stacks: this.#stock.loans.flatMap(({ request }) => request.stack ?? []),
    };
  }

  resize(bounds: Bounds): void {
    this.reconfigure({ ...this.settings, ...checkBounds(this.subject, this.settings, bounds) });
  }

  /** Applies settings that have been checked. With new hooks, the present connections are retired as by `clear`. */
  reconfigure(settings: PoolSettings, hooks?: Hooks<T>): void {
    this.adopt(settings);
    if (hooks !== undefined) {
      this.#hooks = hooks;
      this.#connector.startAfresh();
      this.clear();
    }
    this.#placeBusy();
  }

  /** Takes settings without acting on them. A parent does this to all its pools first, since one may set another going. */
  adopt(settings: PoolSettings): void {
    const { min, max, autoSize, validateAfterIdleMs } = settings;
    for (const slot of this.#stock.slots) slot.trustedUntil = slot.provenAt + validateAfterIdleMs;
    Object.assign(this.settings, settings);
    this.#sizer = autoSize ? (this.#sizer ?? new AutoSize(min, max)) : undefined;
    this.#sizer?.bound(min, max);
    this.limit = this.#sizer?.limit ?? max;
    this.#upkeep.due = this.#stock.size > 0;
  }

  clear(): void {
    this.#connector.clear();
    this.#retireAll([...this.#stock.slots], 'cleared');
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

  /** Makes it keep trying while it is down, as it does by itself once it has worked. */
  persist(): void {
    this.#persistent = true;
    if (this.down) this.serve();
  }

  /** Asks for a connection to be made ready, though nobody waits for it yet. */
  prepareSpare(): void {
    if (this.#extra === 'spare') return;
    this.#extra = 'spare';
    this.serve();
  }

  // Lending

  find(request: Borrow): Slot<T> | undefined {
    if (!this.hasVacancy || this.#upkeep.isBehind()) return undefined;
    const { shared } = this.#stock;
    if (shared.length > 0 && !request.exclusive) return shared[shared.length - 1];
    const slot = this.#nextIdle();
    return slot !== undefined && this.hasHeadroom && !this.#isStale(slot) ? slot : undefined;
  }

  /** A caller who waited did so in `line`, from `queuedAt` on. */
  lend(slot: Slot<T>, request: Borrow, line: Line<T> | undefined, queuedAt: number): Loan<T> {
    const loan = new Loan(slot, request, line, queuedAt);
    slot.leases++;
    slot.exclusive = request.exclusive === true;
    if (++slot.uses >= this.settings.maxUses * slot.lifeShare) slot.retiring = 'expired';
    this.#stock.move(slot, this.#hasRoom(slot) ? SHARED : FULL);
    this.#stock.addLoan(loan);
    this.#totals.borrows++;
    const { meters } = this.observers;
    if (meters.length > 0 || this.timesLeases) {
      loan.timed = true;
      loan.since = now();
      for (const meter of meters) meter.wait(line === undefined ? 0 : Math.max(0, loan.since - queuedAt), this.node);
    }
    this.#parent?.lent?.(loan);
    if (this.settings.minIdle > 0) this.serve();
    return loan;
  }

  reported(loan: Loan<T>, slot: Slot<T>, outcome: Outcome, method: string | undefined): void {
    if (this.#parent?.reported === undefined) return;
    if (slot.retiring !== 'invalid' || outcome === 'none') return this.#parent.reported(loan, outcome, method);
    // One death is one failure, however many leases shared the connection.
    this.#parent.reported(loan, slot.blamed ? 'none' : 'lost', method);
    slot.blamed = true;
  }

  takeBack(loan: Loan<T>, slot: Slot<T>, ending: Ending): void {
    const { meters } = this.observers;
    if (loan.timed && meters.length > 0) {
      const heldMs = now() - loan.since;
      for (const meter of meters) meter.use(heldMs, this.node);
    }
    this.#stock.removeLoan(loan);
    this.#returnTicket = lastTicket();
    slot.leases--;
    if (slot.state !== SHARED && slot.state !== FULL) return;
    if (ending === 'destroy' || ending === 'discard') slot.retiring ??= 'requested';
    else if (this.settings.validateOnReturn) slot.suspect = slot.hooks.validate !== undefined;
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
    return slot.hooks.validate !== undefined && now() >= slot.trustedUntil;
  }

  #hasRoom(slot: Slot<T>): boolean {
    if (slot.leases >= this.settings.concurrency || slot.exclusive) return false;
    return slot.retiring === undefined && !slot.suspect && slot.dirty === undefined && this.#stock.active <= this.limit;
  }

  /** Puts a connection where it now belongs. `proven` means that it was opened or validated this moment. */
  #place(slot: Slot<T>, proven = false): void {
    if (slot.leases > 0) return this.#stock.move(slot, this.#hasRoom(slot) ? SHARED : FULL);
    if (slot.retiring !== undefined) return this.#destroy(slot, slot.retiring);
    if (slot.dirty !== undefined) return this.#reset(slot, slot.dirty.error);
    if (slot.suspect) return this.#check(slot);
    const { order, validateAfterIdleMs, maxLifetimeMs } = this.settings;
    const validates = slot.hooks.validate !== undefined;
    // A parent has first say, so its pools hand nothing over directly.
    const waiter = this.#parent === undefined ? this.queue.next : undefined;
    if (waiter !== undefined && this.#stock.active - Number(slot.state === FULL) < this.limit) {
      if (!proven && validateAfterIdleMs === 0 && validates) return this.#check(slot);
      if ((proven || maxLifetimeMs === Infinity || !this.#upkeep.isBehind()) && this.offer(waiter, slot)) return;
    }
    let toFront = false;
    if (validates) {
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

  protected override get saturated(): boolean {
    return !this.hasHeadroom && this.#stock.shared.length === 0;
  }

  protected balance(): void {
    if (this.#upkeep.due) this.#upkeep.sweep();
    do this.#parent?.changed();
    while (this.serveNext());
    if (this.#upkeep.due) return this.serve();
    if (this.closing) this.giveUpIfStranded();
    const needed = this.#needed();
    this.#started ||= needed > 0;
    if (this.#starting !== undefined) this.#reviewStart(this.#starting);
    const isDrained = this.closing && needed === 0;
    if (isDrained) this.#finishClosing();
    else this.#trim(needed);
    const count = this.hasHeadroom && !isDrained ? this.#toOpen(needed - this.#checkFor(needed)) : 0;
    this.#connector.open(this.#parent?.permit?.(count) ?? count);
  }

  /** Connections that waiting callers, here and in the parent, are asking for. */
  #needed(): number {
    const { concurrency } = this.settings;
    const forCallers = this.queue.connectionsNeeded(concurrency) + (this.#parent?.demand?.()?.connections ?? 0);
    if (forCallers === 0) return this.#extra === 'spare' && !this.closing ? 1 : 0;
    return Math.min(forCallers, Math.max(1, Math.ceil((this.maxLeases - this.leases) / concurrency)));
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

  /** How many connects to start now. */
  #toOpen(unserved: number): number {
    const stock = this.#stock;
    const connector = this.#connector;
    const forCallers = unserved > 0 && this.#mayGrowNow() ? unserved : 0;
    const wanted = Math.max(forCallers, this.#wantedInBackground(forCallers));
    if (wanted <= 0) return 0;
    const count = Math.min(wanted, this.limit - stock.slots.size) - connector.creating;
    return connector.allow(count, forCallers > 0 && this.#extra !== 'spare', forCallers > 0 && stock.size === 0);
  }

  #mayGrowNow(): boolean {
    const ratio = this.settings.growAboveWaitRatio;
    if (ratio === 0) return true;
    const other = this.#parent?.demand?.()?.queue;
    if (this.queue.size + (other?.size ?? 0) > ratio * this.#stock.size) return true;
    const growAt = Math.min(this.queue.since, other?.since ?? Infinity) + PATIENCE_MS;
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
    if (this.down) return this.#hasWorked || this.#persistent ? 1 : probe;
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
    const waiting = this.queue.size + (this.#parent?.demand?.()?.queue.size ?? 0);
    sizer.observe({ time, completed: this.#totals.borrows - this.leases, active: this.#stock.active, waiting });
    if (sizer.best !== best) this.emit({ type: 'limit', limit: sizer.best });
    if (sizer.limit === this.limit) return;
    this.limit = sizer.limit;
    this.#placeBusy();
  }

  /** After a change of limits, a connection in use may have room where it had none, or the reverse. */
  #placeBusy(): void {
    for (const slot of this.#stock.slots) if (slot.leases > 0 && slot.state !== CLOSING) this.#place(slot);
    this.serve();
  }

  // Opening

  #opened(slot: Slot<T>): void {
    this.#totals.created++;
    this.emit({ type: 'created' });
    if (this.#pastDeadline) slot.retiring ??= 'closed';
    if (slot.retiring !== 'late' && !this.#pastDeadline) this.#welcome(slot);
    this.#place(slot, true);
    for (const meter of this.observers.meters) if (slot.retiring !== 'late') meter.connect(slot.connectMs, this.node);
    this.serve();
  }

  #welcome(slot: Slot<T>): void {
    const { min, minIdle } = this.settings;
    // An idle connection holds a worker on some servers, so a probe's is not kept.
    if (this.#extra === 'probe' && this.#needed() + min + minIdle === 0 && !this.#starting) slot.retiring ??= 'surplus';
    if (this.#extra === 'probe') this.#extra = undefined;
    if (this.down) this.emit({ type: 'up' });
    this.down = false;
    this.#hasWorked = this.#upkeep.signOfLife = true;
    this.#upkeep.start(slot);
    this.#parent?.connected?.();
  }

  #connectFailed(cause: unknown): void {
    if (this.closing && this.#needed() === 0) return this.serve();
    this.#totals.connectFailures++;
    this.emit({ type: 'connectFailed', cause });
    if (this.#extra === 'spare') this.#extra = undefined;
    const isDown = this.#stock.size === 0 && this.#connector.exhausted;
    if (isDown) {
      if (!this.down) this.emit({ type: 'down', cause });
      this.down = true;
      this.#extra = undefined;
    }
    this.#parent?.connectFailed?.(cause);
    if (isDown) {
      const error = this.#connectError();
      this.#endStart(error);
      this.queue.failAll(error);
    }
    this.serve();
  }

  #connectError(): MillpondError {
    const cause = this.#connector.lastFailure;
    return new MillpondError('CONNECT_FAILED', `${this.subject}: cannot connect: ${messageOf(cause)}`, { cause });
  }

  // Checking

  #check(slot: Slot<T>, state: typeof CHECKING | typeof DOUBTED = CHECKING): void {
    const { validate } = slot.hooks;
    if (validate === undefined) return;
    this.#stock.move(slot, state);
    slot.suspect = false;
    const control = new AbortController();
    const failed = (cause: unknown, timedOut: boolean): void => {
      if (slot.state !== state) return;
      // A firewall that dropped one connection has dropped them all: find out together.
      if (timedOut) for (const other of this.#stock.idle.slice()) if (other.state === IDLE) this.#check(other, DOUBTED);
      if (timedOut) this.#parent?.validationTimedOut?.(cause);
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

  #reset(slot: Slot<T>, error: unknown): void {
    this.#stock.move(slot, CHECKING);
    slot.dirty = undefined;
    const { reset } = slot.hooks;
    const control = new AbortController();
    const failed = (cause: unknown): void => this.#ended(slot, 'invalid', cause);
    runHook<unknown>({
      name: 'reset',
      timeoutMs: this.settings.validateTimeoutMs,
      control,
      // Always asynchronous, so that the caller whose work threw is not held up.
      call: () =>
        Promise.resolve().then(() => slot.state === CHECKING && reset?.(slot.value, { error, signal: control.signal })),
      failed,
      succeeded: (verdict) => {
        if (slot.state !== CHECKING) return;
        if (verdict === false) return failed(new Error('reset said that it cannot be reused'));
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
    }
    this.#connector.noteDeath(slot);
    const stock = this.#stock;
    if (this.#upkeep.watchers > 0 && [...stock.slots].every((other) => other.retiring || other.state === CLOSING)) {
      this.#extra ??= 'probe';
      this.#upkeep.lookAgainSoon();
    }
    this.retire(slot, reason);
  }

  /** Stops lending a connection, and closes it as soon as no lease is on it. */
  retire(slot: Slot<T>, reason: DestroyReason): void {
    if (slot.state === CLOSING || slot.state === OUTSIDE) return;
    slot.retiring ??= reason;
    this.#place(slot);
    this.serve();
  }

  #retireAll(slots: readonly Slot<T>[], reason: DestroyReason): void {
    // All are marked and set aside before any is closed, since closing one hands out the others.
    for (const slot of slots) {
      slot.retiring ??= reason;
      if (slot.state === IDLE || slot.state === SHARED) this.#stock.move(slot, slot.leases > 0 ? FULL : DOUBTED);
    }
    for (const slot of slots) this.retire(slot, reason);
  }

  #destroy(slot: Slot<T>, reason: DestroyReason): void {
    this.#stock.move(slot, CLOSING);
    const { destroy } = slot.hooks;
    const done = (failure?: { cause: unknown }): void => {
      this.#stock.move(slot, OUTSIDE);
      this.#totals.destroyed++;
      this.emit({ type: 'destroyed', reason, ...failure });
      this.serve();
    };
    runHook({
      name: 'destroy',
      timeoutMs: this.settings.destroyTimeoutMs,
      call: () => destroy?.(slot.value),
      succeeded: () => done(),
      failed: (cause) => done({ cause }),
    });
  }

  /** Closing does not sit out an outage. */
  giveUpIfStranded(): void {
    if (this.queue.size > 0 && this.stranded) this.queue.failAll(this.#connectError());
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
    this.queue.failAll(this.closedError(this.ownDiagnosis().connectFailure));
    for (const slot of this.#stock.slots) if (slot.state !== CLOSING) this.#destroy(slot, 'closed');
    this.serve();
  }

  /** Nobody waits any more: closes whatever is not on loan. */
  #finishClosing(): void {
    const stock = this.#stock;
    this.#connector.abort(() => this.closedError());
    for (const slot of stock.slots) if (slot.state !== CLOSING && slot.leases === 0) this.#destroy(slot, 'closed');
    if (stock.slots.size > 0 || (this.#connector.creating > 0 && !this.#pastDeadline)) return;
    this.#upkeep.stop();
    this.#onDrained?.();
  }
}
