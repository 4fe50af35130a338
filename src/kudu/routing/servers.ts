import type { Background } from '../../driver/background.js';
import { Executor } from '../../driver/executor.js';
import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import { Dialer } from '../connection/dialer.js';
import { getMasterRegistration, listTabletServers } from '../messages/cluster.js';
import type { Rpc } from '../messages/rpc.js';
import { type KuduSettings, MASTERS } from '../options.js';
import { MasterCommand } from './leader-command.js';
import { Nodes } from './nodes.js';
import { Releases } from './releases.js';

/** Servers of which one leads: the masters, or the replicas of a tablet. */
export interface Quorum {
  nodes: readonly string[];
  /** The one to ask next. */
  node: string | undefined;
}

/** The way of a request to the server that leads. */
export class Servers {
  readonly executor: Executor<Connection>;
  readonly background: Background;
  readonly settings: KuduSettings;
  readonly nodes: Nodes;
  readonly masters: Quorum;
  /** Requests of scans for rows that no reader has asked for yet. */
  fetchesAhead = 0;
  readonly #dialer: Dialer;
  #isSupported = false;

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
      get maxInFlight() {
        return settings.maxInFlight;
      },
    });
    this.background = this.executor.background;
    this.nodes = new Nodes(settings, this.executor.cluster);
  }

  /** The time that a small piece of background work gets. */
  get silenceMs(): number {
    return this.#dialer.silenceMs;
  }

  /** Takes on the masters that the settings now name. */
  useNewMasters(): void {
    const { masters } = this;
    this.#isSupported = false;
    this.nodes.remove(masters.nodes);
    masters.nodes = this.settings.masters.map(({ address }) => address);
    masters.node = masters.nodes[0];
  }

  /** One attempt. */
  ask<Result>(operation: Operation, node: string, rpc: Rpc<Result>): Promise<Result> {
    return this.executor.execute(operation, {
      route: () => this.nodes.admit(node),
      attempt: (connection) => connection.ask(rpc, operation),
    });
  }

  askMaster<Result>(operation: Operation, rpc: Rpc<Result>): Promise<Result> {
    return this.executor.execute(operation, new MasterCommand(this, operation, rpc));
  }

  /** Asks the master. Rejects if a server is too old to work with. */
  async releases(operation: Operation): Promise<Releases> {
    const master = await this.askMaster(operation, getMasterRegistration());
    const releases = new Releases(master, await this.askMaster(operation, listTabletServers()));
    releases.checkSupported(this.executor.cluster.subject);
    this.#isSupported = true;
    return releases;
  }

  /** For a client that has not been started, and so has not checked them yet. */
  async checkReleases(operation: Operation): Promise<void> {
    if (!this.#isSupported) await this.releases(operation);
  }

  /** Takes a master's word on where a tablet is. */
  update(quorum: Quorum, nodes: readonly string[], leader: string | undefined): void {
    this.nodes.named(nodes);
    quorum.nodes = nodes;
    // A master goes on naming a dead leader until it hears of the next.
    if (leader !== undefined && this.#isWell(leader)) quorum.node = leader;
    else if (quorum.node === undefined || !nodes.includes(quorum.node)) this.moveOn(quorum);
  }

  /** Pings a server in the background. */
  probe(node: string): void {
    this.background.singleFlight(node, this.silenceMs, (task) => this.ask(task, node, this.#dialer.pingFor(node)));
  }

  /** Turns to the next server that is well. */
  moveOn(quorum: Quorum): void {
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
