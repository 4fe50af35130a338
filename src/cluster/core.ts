import { MillpondError, messageOf } from '../base/errors.js';
import { Observers } from '../base/events.js';
import { checkOptions } from '../base/options.js';
import type { Spec } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';
import { Alarm, now } from '../base/time.js';
import { checkBounds } from '../pool/core.js';
import { combine, type Diagnosis } from '../pool/diagnosis.js';
import { BORROW_OPTIONS, Lender } from '../pool/lender.js';
import type { Loan } from '../pool/loan.js';
import type { PoolSettings } from '../pool/options.js';
import type { Demand } from '../pool/parent.js';
import type { Slot } from '../pool/stock.js';
import { sum, TOTALS, USAGE } from '../pool/totals.js';
import type { Bounds, CreateContext, Hooks } from '../pool/types.js';
import type { Borrow, Waiter } from '../pool/waiter.js';
import { Chooser, mayTake } from './chooser.js';
import { Discovery } from './discovery.js';
import { HealthGroup } from './health.js';
import { Member, type MemberOwner } from './member.js';
import { type NodeOptions, type Nodes, settingsFor } from './options.js';
import { Suppliers } from './suppliers.js';
import type { Cluster, ClusterHooks, ClusterStats } from './types.js';

/** How long start-up waits for slower nodes once one has answered. */
const STRAGGLER_MS = 500;

const BOUNDS = ['min', 'max', 'minIdle', 'maxIdle', 'limit'] as const;
const CLUSTER_BORROW_OPTIONS = [...BORROW_OPTIONS, 'node'];

/** One queue of callers in front of one pool per node. */
export class ClusterCore<T> extends Lender<T> implements Cluster<T>, MemberOwner<T> {
  members: readonly Member<T>[] = [];
  readonly group = new HealthGroup();
  /** The most leases on all of a node's connections together. A change takes effect with the next `reconfigure`. */
  maxLeasesPerNode: number;
  /** A close has begun, here or in the driver above, so callers with no connection to hope for are failed. */
  windingDown = false;
  #hooks: ClusterHooks<T>;
  readonly #nodesSpec: Spec;
  readonly #chooser = new Chooser<T>();
  readonly #suppliers = new Suppliers(this, this.group, this.#chooser);
  readonly #discovery = new Discovery({
    changed: () => this.#arrange(this.#nodes, this.settings),
    lookupFailed: (name, cause) => this.observers.emit({ type: 'lookupFailed', cause }, name),
  });
  #nodes: readonly NodeOptions[] = [];
  #byAddress = new Map<string, Member<T>>();
  /** Removed nodes that still have work. */
  readonly #leaving = new Set<Member<T>>();
  /** What nodes that have left added to the totals, which never go down. */
  #bygone = sum(TOTALS, []);
  #hasWorked = false;
  #allAside = false;
  #watchers = 0;
  #onEmpty: (() => void) | undefined;
  /** Each `start()` under way, to be told when the nodes change. */
  readonly #starts = new Set<() => void>();

  constructor(
    settings: PoolSettings,
    hooks: ClusterHooks<T>,
    nodesSpec: Spec,
    nodes: Nodes,
    maxLeasesPerNode = Infinity,
  ) {
    super(settings, new Observers(settings.name));
    this.maxLeasesPerNode = maxLeasesPerNode;
    this.#hooks = hooks;
    this.#nodesSpec = nodesSpec;
    this.setNodes(nodes);
  }

  get down(): boolean {
    return this.members.every(({ pool }) => pool.down);
  }

  /** Every node's connects are failing and no connection is left, though it may be too early to call that `down`. */
  get stranded(): boolean {
    return this.members.every(({ pool }) => pool.stranded);
  }

  protected override get borrowOptions(): readonly string[] {
    return CLUSTER_BORROW_OPTIONS;
  }

  has(node: string): boolean {
    return this.#byAddress.has(node);
  }

  /** For drivers that route by themselves: whether another node would be the better bet. */
  isAiling(node: string): boolean {
    const member = this.#byAddress.get(node);
    return member !== undefined && (member.pool.down || member.health.aside);
  }

  setNodes(nodes: Nodes): void {
    if (this.closing) throw this.closedError();
    this.reconfigure(this.settings, undefined, nodes);
  }

  resize(bounds: Bounds): void {
    this.reconfigure({ ...this.settings, ...checkBounds(this.subject, this.settings, bounds) });
  }

  /** Applies settings that have been checked. With new hooks, the present connections are retired as by `clear`. */
  reconfigure(settings: PoolSettings, hooks?: ClusterHooks<T>, nodes: Nodes = this.#nodes): void {
    const checked = this.#checkNodes(nodes);
    if (this.closing) return;
    if (hooks !== undefined) this.#hooks = hooks;
    this.#arrange(checked, settings, hooks !== undefined);
  }

  async begin(): Promise<void> {
    const begun = new Map<Member<T>, Promise<void>>();
    for (;;) {
      if (this.closing) throw this.closedError();
      const { members } = this;
      for (const member of members) if (!begun.has(member)) begun.set(member, member.pool.begin());
      const started = await this.#awaitStart(members.map((member) => begun.get(member) as Promise<void>));
      if (this.members !== members) continue;
      if (started) return;
      throw this.closing ? this.closedError() : this.#connectError();
    }
  }

  stats(): ClusterStats {
    const nodes = this.members.map(({ pool, address, health }) => ({
      ...pool.stats(),
      node: address,
      setAside: health.aside,
    }));
    const own = { timeouts: this.timeouts, refused: this.refused, waiting: this.queue.size };
    const usage = sum(USAGE, [own, this.#bygone, ...nodes, ...[...this.#leaving].map(({ pool }) => pool.stats())]);
    return { name: this.name, ...usage, ...sum(BOUNDS, nodes), down: this.down, closed: this.closing, nodes };
  }

  diagnose(): Diagnosis {
    return combine(this.members.map(({ pool }) => pool.diagnose()));
  }

  clear(): void {
    for (const { pool } of [...this.members, ...this.#leaving]) pool.clear();
  }

  watch(): () => void {
    let watching = 1;
    this.#watchers++;
    this.#passOnWatch();
    return () => {
      this.#watchers -= watching;
      watching = 0;
      this.#passOnWatch();
    };
  }

  // Lending

  override route({ node }: Borrow): Lender<T> {
    if (node === undefined) return this;
    const member = this.#byAddress.get(node);
    if (member !== undefined) return member.pool;
    const name = String(node);
    throw new MillpondError(
      'INVALID_OPTION',
      `${this.subject} has no node ${quote(name)}${suggest(name, this.#byAddress.keys())}`,
    );
  }

  find(request: Borrow, waiter?: Waiter<T>): Slot<T> | undefined {
    if (this.members.length > 1) return this.#chooser.find(request, waiter);
    const member = this.members[0] as Member<T>;
    return mayTake(member, waiter) ? member.pool.find(request) : undefined;
  }

  protected balance(): void {
    while (this.serveNext());
    if (this.windingDown && this.queue.size > 0 && this.stranded) this.queue.failAll(this.#connectError());
    this.#suppliers.update();
    if (this.queue.size === 0) this.#onEmpty?.();
  }

  // What the nodes ask and tell

  demandOn(member: Member<T>): Demand | undefined {
    return this.#suppliers.demandOn(member);
  }

  changed(member: Member<T>): void {
    if (this.group.allAside !== this.#allAside) this.#considerAll();
    this.#suppliers.review(member, false);
    this.#chooser.consider(member);
    if (this.windingDown) member.pool.giveUpIfStranded();
    if (this.queue.size > 0) this.serve();
  }

  lent(member: Member<T>, loan: Loan<T>): void {
    const wasChosen = loan.request.node === undefined;
    this.#suppliers.review(member, wasChosen);
    if (wasChosen && this.members.length > 1) this.#chooser.chose(member, loan);
  }

  connected(): void {
    if (this.#hasWorked) return;
    this.#hasWorked = true;
    for (const { pool } of this.members) pool.persist();
  }

  connectFailed(): void {
    if (this.queue.size === 0 || !this.down) return;
    // A caller is told only once every node has been tried since it came.
    const triedAt = Math.ceil(this.members.reduce((first, { pool }) => Math.min(first, pool.failedAt), Infinity));
    if (this.queue.since <= triedAt) this.queue.failAll(this.#connectError(), triedAt);
    this.serve();
  }

  // Closing

  protected async drain(): Promise<void> {
    this.windingDown = true;
    if (this.down) this.queue.failAll(this.closedError(this.diagnose().connectFailure));
    this.serve();
    if (this.queue.size > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
    await Promise.all(this.#dismissAll());
  }

  cutOff(): void {
    this.queue.failAll(this.closedError(this.diagnose().connectFailure));
    void Promise.all(this.#dismissAll());
    for (const { pool } of [...this.members, ...this.#leaving]) pool.cutOff();
    this.serve();
  }

  #dismissAll(): Promise<void>[] {
    this.#discovery.stop();
    this.#suppliers.stop();
    return [...this.members, ...this.#leaving].map((member) => member.leave());
  }

  // The set of nodes

  #checkNodes(given: Nodes): NodeOptions[] {
    const table = { nodes: this.#nodesSpec };
    const { nodes } = checkOptions<{ nodes: NodeOptions[] }>(this.subject, table, { nodes: given });
    const seen = new Set<string>();
    for (const { address } of nodes) {
      if (seen.has(address))
        throw new MillpondError('INVALID_OPTION', `${this.subject}: nodes: ${quote(address)} is listed twice`);
      seen.add(address);
    }
    return nodes;
  }

  #arrange(nodes: readonly NodeOptions[], shared: PoolSettings, hasNewHooks = false): void {
    const wanted = new Map(this.#discovery.expand(nodes).map((node) => [node.address, settingsFor(node, shared)]));
    const before = this.#byAddress;
    Object.assign(this.settings, shared);
    this.#nodes = nodes;
    this.#byAddress = new Map();
    for (const [address, settings] of wanted)
      this.#byAddress.set(address, before.get(address) ?? new Member(this, address, settings, this.#hooksFor(address)));
    const members = [...this.#byAddress.values()];
    const removed = this.members.filter(({ address }) => !wanted.has(address));
    if (removed.length > 0 || members.some((member, index) => member !== this.members[index])) {
      this.members = members;
      for (const tell of this.#starts) tell();
    }
    for (const { address, pool } of members) {
      pool.adopt(wanted.get(address) as PoolSettings);
      pool.maxLeases = this.maxLeasesPerNode;
      pool.timesLeases = members.length > 1;
    }
    for (const member of removed) void this.#letGo(member);
    this.#passOnWatch();
    for (const { address, pool, health } of members) {
      const isNew = !before.has(address);
      if (members.length === 1) health.forgive();
      pool.reconfigure(pool.settings, hasNewHooks && !isNew ? this.#hooksFor(address) : undefined);
      if (!this.#hasWorked || !isNew) continue;
      pool.persist();
      pool.warmUp();
    }
    this.#considerAll();
    this.serve();
  }

  #hooksFor(node: string): Hooks<T> {
    return { ...this.#hooks, create: this.#discovery.hookFor<CreateContext, T>(node, this.#hooks.create) };
  }

  #considerAll(): void {
    this.#allAside = this.group.allAside;
    for (const member of this.members) {
      this.#suppliers.review(member, false);
      this.#chooser.consider(member);
    }
  }

  async #letGo(member: Member<T>): Promise<void> {
    this.#leaving.add(member);
    await member.leave();
    this.#leaving.delete(member);
    this.#bygone = sum(TOTALS, [this.#bygone, member.pool.stats()]);
  }

  #passOnWatch(): void {
    for (const member of this.members) {
      if (this.#watchers > 0) member.unwatch ??= member.pool.watch();
      else {
        member.unwatch?.();
        member.unwatch = undefined;
      }
    }
  }

  /** Whether any node started. It waits a little for the others, and not at all once the nodes have changed. */
  async #awaitStart(starts: Promise<void>[]): Promise<boolean> {
    let started = false;
    let finish!: () => void;
    const finished = new Promise<void>((resolve) => (finish = resolve));
    const stragglers = new Alarm(finish);
    this.#starts.add(finish);
    const noteStart = (): void => {
      started = true;
      if (this.#starts.has(finish)) stragglers.set(now() + STRAGGLER_MS);
    };
    await Promise.race([finished, Promise.allSettled(starts.map((start) => start.then(noteStart)))]);
    this.#starts.delete(finish);
    stragglers.clear();
    return started;
  }

  #connectError(): MillpondError {
    const causes = this.members.map(({ pool }) => pool.diagnose().connectFailure);
    const lines = this.members.map(({ address }, index) => `${address}: ${messageOf(causes[index])}`).join('; ');
    const cause = causes.length === 1 ? causes[0] : new AggregateError(causes, lines);
    return new MillpondError('CONNECT_FAILED', `${this.subject}: cannot connect to ${lines}`, { cause });
  }
}
