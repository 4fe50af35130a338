import { checkOptions } from '../base/options.js';
import type { Spec } from '../base/spec.js';
import { now } from '../base/time.js';
import { ClusterCore } from '../cluster/core.js';
import type { Nodes } from '../cluster/options.js';
import type { ClusterHooks } from '../cluster/types.js';
import type { PoolCore } from '../pool/core.js';
import type { Loan } from '../pool/loan.js';
import { CLOSE_OPTIONS, type PoolSettings } from '../pool/options.js';
import { Background } from './background.js';
import { Calls } from './calls.js';
import type { ConnectContext, Pooled } from './connection.js';
import { type Command, Execution, type Sink } from './execution.js';
import { InFlightLimit } from './in-flight-limit.js';
import type { Operation } from './operation.js';
import type { DriverSettings } from './options.js';
import { QuickTimes } from './quick-times.js';
import { RetryBudget } from './retry-budget.js';

const LEAST_RESERVE = 10;

/** What differs from one driver to the next. */
export interface Policy<Connection> {
  /** Names the kind of server in traces. */
  readonly system: string;
  readonly nodesSpec: Spec;
  connect(context: ConnectContext): Promise<Connection>;
  /** These two stand in for the connection's own. */
  validate?(connection: Connection): unknown;
  close?(connection: Connection): Promise<void>;
  /** With the retry budget spent, a command waits longer rather than failing. */
  readonly persistent?: boolean;
  /** In place of the pool's own. */
  readonly acquireTimeoutMs?: number;
  /** Requests under way to one node, over all its connections. */
  readonly maxInFlight?: number;
}

/** What a driver stands on: a pool per node, its accepted calls, and the one way from those to a connection. */
export class Executor<Connection extends Pooled> {
  readonly settings: DriverSettings;
  readonly policy: Policy<Connection>;
  readonly cluster: ClusterCore<Connection>;
  readonly calls: Calls;
  readonly background = new Background();
  readonly quickTimes = new QuickTimes();
  readonly #hooks: ClusterHooks<Connection>;
  readonly #limits = new WeakMap<PoolCore<Connection>, InFlightLimit>();
  readonly #budget = new RetryBudget();
  /** Leases that are kept only for the replies to abandoned requests. */
  readonly #lingering = new Set<Loan<Connection>>();

  constructor(settings: DriverSettings, nodes: Nodes, policy: Policy<Connection>) {
    this.#hooks = {
      create: (context) => policy.connect(context),
      validate: (connection) => (policy.validate ? policy.validate(connection) : connection.validate()),
      destroy: (connection) => policy.close?.(connection) ?? connection.close(),
    };
    this.settings = settings;
    this.policy = policy;
    this.cluster = new ClusterCore(settings.pool, this.#hooks, policy.nodesSpec, nodes, policy.maxInFlight);
    this.calls = new Calls(policy.system, settings, this.cluster.observers);
  }

  /** Some connections are kept waiting for replies that nobody wants any more. */
  get isLingering(): boolean {
    return this.#lingering.size > 0;
  }

  /** Carries out a command for as long as somebody waits for the operation. */
  execute<R>(operation: Operation, command: Command<Connection, R>): Promise<R> {
    return new Promise((resolve, reject) => this.submit(operation, command, { resolve, reject }));
  }

  /** `execute` for a command whose outcome goes straight to a sink, such as its call. */
  submit<R>(operation: Operation, command: Command<Connection, R>, sink: Sink<R>): void {
    new Execution(this, operation, command, sink).start();
  }

  /** Ends a lease once its server is no longer busy for callers who have gone, so that `max` bounds the server's work. */
  endLease(loan: Loan<Connection>, ending: 'release' | 'discard', onEnd?: () => void): void {
    this.#lingering.add(loan);
    loan.value.afterAbandoned(() => {
      this.#lingering.delete(loan);
      onEnd?.();
      loan[ending]();
    });
    if (this.calls.closed) this.#stopLingering();
  }

  /** Where each connection carries one call at a time, `max` is limit enough. */
  limitOn(node: string): InFlightLimit | undefined {
    const { cluster } = this;
    if (cluster.settings.concurrency === 1 || !cluster.has(node)) return undefined;
    const pool = cluster.route({ node }) as PoolCore<Connection>;
    let limit = this.#limits.get(pool);
    if (limit === undefined) this.#limits.set(pool, (limit = new InFlightLimit(pool, () => cluster.maxLeasesPerNode)));
    return limit;
  }

  /** Applies the settings, which have been changed in place. With `reconnect`, the present connections are retired. */
  reconfigure(pool: PoolSettings, reconnect: boolean): void {
    this.cluster.maxLeasesPerNode = this.policy.maxInFlight ?? Infinity;
    this.cluster.reconfigure(pool, reconnect ? this.#hooks : undefined);
  }

  /** The reserve is twice what can be in flight, so the loss of any node, or of all, is within it. */
  spendRetry(): boolean {
    const { members, settings } = this.cluster;
    const connections = members.reduce((total, { pool }) => total + pool.settings.max, 0);
    return this.#budget.spend(this.calls.totals.calls, Math.max(LEAST_RESERVE, 2 * connections * settings.concurrency));
  }

  /** Finishes accepted calls, then closes the connections, all within one deadline. */
  async close(options: { timeoutMs?: number } = {}): Promise<void> {
    const { timeoutMs } = checkOptions<{ timeoutMs: number }>(this.cluster.subject, CLOSE_OPTIONS, options);
    const deadline = now() + timeoutMs;
    this.cluster.windingDown = true;
    const finished = this.calls.close(timeoutMs);
    this.#stopLingering();
    await finished;
    this.background.stop();
    for (const { pool } of this.cluster.members) this.#limits.get(pool)?.stop();
    await this.cluster.close({ timeoutMs: Math.max(0, deadline - now()) });
    // Leases may have made further calls meanwhile.
    await this.calls.close(0);
  }

  #stopLingering(): void {
    for (const loan of this.#lingering) {
      this.#lingering.delete(loan);
      loan.discard();
    }
  }
}
