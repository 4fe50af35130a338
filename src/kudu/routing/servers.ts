import type { Background } from '../../driver/background.js';
import { Executor } from '../../driver/executor.js';
import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import { Dialer } from '../connection/dialer.js';
import { type Cure, cureFor, Refusal } from '../messages/refusals.js';
import type { Rpc } from '../messages/rpc.js';
import { type KuduSettings, MASTERS } from '../options.js';
import { Nodes } from './nodes.js';

/** Servers of which one leads: the masters, or the replicas of a tablet. */
export interface Quorum {
  nodes: readonly string[];
  /** The one to ask next. */
  node: string | undefined;
}

export type Attempt<Result> = (connection: Connection) => Promise<Result>;

/** A caller's say in where its attempts go. */
export interface Steering {
  /** A server to ask in place of the leader. */
  route(): string | undefined;
  onTrouble(cure: Cure): unknown;
}

/** The way of a request to the server that leads. */
export class Servers {
  readonly executor: Executor<Connection>;
  readonly background: Background;
  readonly settings: KuduSettings;
  readonly nodes: Nodes;
  readonly masters: Quorum;
  readonly #dialer: Dialer;

  constructor(settings: KuduSettings) {
    const masters = settings.masters.map(({ address }) => address);
    this.settings = settings;
    this.masters = { nodes: masters, node: masters[0] };
    this.#dialer = new Dialer(settings);
    this.executor = new Executor(settings, settings.masters, {
      system: 'kudu',
      nodesSpec: MASTERS,
      connect: (context) => this.#dialer.connect(context),
      persistent: true,
      // Only one server can serve a call, so giving up on its queue would only mean joining it again at the back.
      acquireTimeoutMs: Infinity,
      maxInFlight: settings.maxInFlight,
    });
    this.background = this.executor.background;
    this.nodes = new Nodes(settings, this.executor.cluster);
  }

  /** The time that a small piece of background work gets. */
  get silenceMs(): number {
    return this.#dialer.silenceMs;
  }

  /** One attempt. */
  ask<Result>(operation: Operation, node: string, rpc: Rpc<Result>): Promise<Result> {
    return this.executor.execute(operation, {
      route: () => this.nodes.admit(node),
      attempt: (connection) => connection.ask(rpc, operation),
    });
  }

  /** Repeats `attempt` for as long as it fails in a way that time or another server may cure. */
  askLeader<Result>(
    operation: Operation,
    quorum: Quorum,
    attempt: Attempt<Result>,
    steering?: Steering,
  ): Promise<Result> {
    let node: string | undefined;
    return this.executor.execute(operation, {
      route: () => {
        node = steering?.route() ?? quorum.node;
        if (node === undefined) throw new Refusal('SERVER_ERROR', 'the master knows of no live replica', 'move');
        return this.nodes.admit(node);
      },
      attempt,
      mayRetry: (error) => {
        const cure = cureFor(error);
        if (cure === undefined || cure === 'look') return false;
        if (cure === 'move' && quorum.node === node) this.#moveOn(quorum);
        steering?.onTrouble(cure);
        // Closing does not sit out an outage.
        const { calls, cluster } = this.executor;
        return !(calls.closed && !(error instanceof Refusal) && quorum.nodes.every((other) => cluster.isAiling(other)));
      },
    });
  }

  askMaster<Result>(operation: Operation, rpc: Rpc<Result>): Promise<Result> {
    return this.askLeader(operation, this.masters, (connection) => connection.ask(rpc, operation));
  }

  /** Takes a master's word on where a tablet is. */
  update(quorum: Quorum, nodes: readonly string[], leader: string | undefined): void {
    this.nodes.named(nodes);
    quorum.nodes = nodes;
    // A master goes on naming a dead leader until it hears of the next.
    if (leader !== undefined && this.#isWell(leader)) quorum.node = leader;
    else if (quorum.node === undefined || !nodes.includes(quorum.node)) this.#moveOn(quorum);
  }

  /** Pings a server in the background. */
  probe(node: string): void {
    this.background.singleFlight(node, this.silenceMs, (task) => this.ask(task, node, this.#dialer.pingFor(node)));
  }

  #moveOn(quorum: Quorum): void {
    const { nodes } = quorum;
    const next = nodes.indexOf(quorum.node as string) + 1;
    const inTurn = [...nodes.slice(next), ...nodes.slice(0, next)];
    quorum.node = inTurn.find((node) => this.#isWell(node)) ?? inTurn[0];
  }

  /** A server that is passed over is pinged, or we would never learn that it is back. */
  #isWell(node: string): boolean {
    if (!this.executor.cluster.isAiling(node)) return true;
    this.probe(node);
    return false;
  }
}
