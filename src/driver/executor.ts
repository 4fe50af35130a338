import { hasCode, isPermanent, MillpondError } from '../base/errors.js';
import { checkOptions } from '../base/options.js';
import type { Spec } from '../base/spec.js';
import { backoffMs, later, now } from '../base/time.js';
import { Calls, type Operation } from './calls.js';
import type { Loan } from '../pool/loan.js';
import { CLOSE_OPTIONS } from '../pool/options.js';
import { type Borrow, Waiter } from '../pool/queue.js';
import { ClusterCore } from '../cluster/core.js';
import type { Nodes } from '../cluster/options.js';
import type { DriverSettings } from './options.js';
import type { ClusterHooks } from '../cluster/types.js';

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 500;

/** A driver's own refusal, such as `AUTH_FAILED`, says more than the `CONNECT_FAILED` around it. */
export function plainCause(error: unknown): unknown {
  if (!hasCode(error, 'CONNECT_FAILED')) return error;
  const causes: unknown[] = error.cause instanceof AggregateError ? error.cause.errors : [error.cause];
  return causes.find((cause) => cause instanceof MillpondError && isPermanent(cause)) ?? error;
}

/** What a driver stands on: a pool per node, its accepted calls, and the way from one to the other. */
export class Executor<Connection> {
  readonly cluster: ClusterCore<Connection>;
  readonly calls: Calls;

  constructor(
    system: string,
    settings: DriverSettings,
    hooks: ClusterHooks<Connection>,
    nodesSpec: Spec,
    nodes: Nodes,
  ) {
    const { pool, callTimeoutMs, maxQueuedBytes } = settings;
    this.cluster = new ClusterCore(pool, hooks, nodesSpec, nodes);
    const limits = { callTimeoutMs, maxQueuedBytes, maxWaiting: pool.maxWaiting };
    this.calls = new Calls({ service: pool.name, system, ...limits }, this.cluster.observers);
  }

  /** Gets an operation a lease, perhaps before this returns. If its callers go first, it leaves the queue and fails. */
  borrow(
    operation: Operation,
    request: Borrow,
    onLoan: (loan: Loan<Connection>) => void,
    onError: (error: unknown) => void,
  ): void {
    let loan: Loan<Connection> | undefined;
    try {
      loan = this.cluster.tryBorrow(request);
      if (loan === undefined) {
        const waiter = new Waiter<Connection>(request, onLoan, (error) => onError(plainCause(error)));
        const lender = this.cluster.route(request);
        const withdraw = (error: unknown): void => {
          if (lender.withdraw(waiter)) onError(error);
        };
        operation.onAbandon = withdraw;
        return lender.enqueue(waiter);
      }
    } catch (error) {
      return onError(error);
    }
    onLoan(loan);
  }

  /** `borrow` as a promise. */
  lease(operation: Operation, request: Borrow): Promise<Loan<Connection>> {
    return new Promise((resolve, reject) => this.borrow(operation, request, resolve, reject));
  }

  /** Makes one attempt on a connection to `node`. After a time-out the connection is validated before reuse. */
  async on<R>(operation: Operation, node: string, work: (connection: Connection) => Promise<R>): Promise<R> {
    const request = { node };
    const loan = this.cluster.tryBorrow(request) ?? (await this.lease(operation, request));
    try {
      if (operation.done) throw new MillpondError('LEASE_ENDED', 'the call ended before it was sent');
      operation.sent(node);
      return await work(loan.value);
    } catch (error) {
      if (hasCode(error, 'CALL_TIMEOUT')) loan.recheck();
      throw error;
    } finally {
      loan.release();
    }
  }

  /** Repeats `attempt`, with growing pauses, for as long as `mayRetry` allows and somebody waits for the outcome. */
  async retry<R>(operation: Operation, attempt: () => Promise<R>, mayRetry: (error: unknown) => boolean): Promise<R> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        // Closing does not sit out an outage.
        if (operation.done || isPermanent(error) || !mayRetry(error) || (this.calls.closed && this.cluster.down))
          throw error;
        operation.requeued(error);
        if (failures > 0) await this.pause(operation, backoffMs(failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
      }
    }
  }

  /** Rejects as soon as the operation's callers have gone. */
  pause(operation: Operation, delayMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = later(delayMs, resolve);
      operation.onAbandon = (error) => {
        clearTimeout(timer);
        reject(error);
      };
    });
  }

  /** Finishes accepted calls, then closes the connections, all within one deadline. */
  async close(options: { timeoutMs?: number } = {}): Promise<void> {
    const { timeoutMs } = checkOptions<{ timeoutMs: number }>(this.cluster.subject, CLOSE_OPTIONS, options);
    const deadline = now() + timeoutMs;
    await this.calls.close(timeoutMs);
    await this.cluster.close({ timeoutMs: Math.max(0, deadline - now()) });
    // Leases may have made further calls meanwhile.
    await this.calls.close(0);
  }
}
