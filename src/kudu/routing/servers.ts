import { userInfo } from 'node:os';
import { parseAddress } from '../../base/address.js';
import { isPermanent, MillpondError, messageOf } from '../../base/errors.js';
import { keepAlive, now } from '../../base/time.js';
import { Executor } from '../../driver/executor.js';
import type { Operation } from '../../driver/calls.js';
import { dial } from '../../net/dial.js';
import type { CreateContext } from '../../pool/types.js';
import { connectToMaster, listTabletServers } from '../messages/catalog.js';
import { type Cure, cureFor, Refusal } from '../messages/refusals.js';
import { MASTER, ping, type Rpc, TABLET_SERVER } from '../messages/rpc.js';
import { Background } from '../../driver/background.js';
import { Connection } from '../connection/connection.js';
import { negotiate } from '../connection/negotiate.js';
import { Gate } from '../gate.js';
import { type KuduSettings, MASTERS } from '../options.js';

const PING_MASTER = ping(MASTER);
const PING_TABLET_SERVER = ping(TABLET_SERVER);
/** A connection is given up after this much silence: a third of a call's time, within these bounds. */
const SHORTEST_SILENCE_MS = 500;
const LONGEST_SILENCE_MS = 5000;
/** How long start-up waits for the masters to elect a leader. */
const ELECTION_MS = 10_000;
/** A tablet server that no master has named for this long loses its pool. */
const FORGET_AFTER_MS = 600_000;

/** Servers of which one leads: the masters, or the replicas of a tablet. */
export interface Quorum {
  nodes: readonly string[];
  /** The one to ask next. */
  node: string | undefined;
}

function processUser(): string {
  try {
    return userInfo().username;
  } catch {
    // Containers often run under an id that has no name.
    return 'millpond';
  }
}

/** The cluster's servers, a pool for each, and the way of a request to the one that leads. */
export class Servers {
  readonly executor: Executor<Connection>;
  readonly background = new Background();
  readonly settings: KuduSettings;
  /** Also the time that a small piece of background work gets. */
  readonly silenceMs: number;
  readonly #masters: Quorum;
  readonly #gates = new Map<string, Gate>();
  readonly #namedAt = new Map<string, number>();

  constructor(settings: KuduSettings) {
    this.settings = settings;
    this.silenceMs = Math.min(Math.max(settings.callTimeoutMs / 3, SHORTEST_SILENCE_MS), LONGEST_SILENCE_MS);
    const nodes = settings.masters.map(({ address }) => address);
    this.#masters = { nodes, node: nodes[0] };
    for (const node of nodes) this.#gates.set(node, new Gate(settings.maxInFlight));
    const hooks = {
      create: (context: CreateContext & { node: string }) => this.#connect(context),
      destroy: (connection: Connection) => connection.close(),
      validate: (connection: Connection) => connection.isAlive(),
    };
    this.executor = new Executor('kudu', settings, hooks, MASTERS, settings.masters);
  }

  /** One attempt. */
  async ask<Result>(operation: Operation, node: string, rpc: Rpc<Result>): Promise<Result> {
    const gate = this.#gates.get(node) ?? this.#admit(node);
    if (!gate.tryEnter()) await gate.enter(operation);
    try {
      return await this.executor.on(operation, node, (connection) => connection.ask(rpc, operation));
    } finally {
      gate.leave();
    }
  }

  /** Repeats `attempt` for as long as it fails in a way that time or another server may cure. */
  retry<Result>(
    operation: Operation,
    quorum: Quorum,
    attempt: (node: string) => Promise<Result>,
    onTrouble?: (cure: Cure) => void,
  ): Promise<Result> {
    let node: string | undefined;
    const once = (): Promise<Result> => {
      node = quorum.node;
      if (node === undefined) throw new Refusal('SERVER_ERROR', 'the master knows of no live replica', 'move');
      return attempt(node);
    };
    return this.executor.retry(operation, once, (error) => {
      const cure = cureFor(error);
      if (cure === undefined || cure === 'look') return false;
      if (cure === 'move' && quorum.node === node) this.#moveOn(quorum);
      onTrouble?.(cure);
      // Closing does not sit out an outage.
      const { calls, cluster } = this.executor;
      return !(calls.closed && !(error instanceof Refusal) && quorum.nodes.every((other) => cluster.isAiling(other)));
    });
  }

  askMaster<Result>(operation: Operation, rpc: Rpc<Result>): Promise<Result> {
    return this.retry(operation, this.#masters, (node) => this.ask(operation, node, rpc));
  }

  /** Takes a master's word on where a tablet is. */
  update(quorum: Quorum, nodes: readonly string[], leader: string | undefined): void {
    const time = now();
    for (const node of nodes) this.#namedAt.set(node, time);
    quorum.nodes = nodes;
    // A master goes on naming a dead leader until it hears of the next.
    if (leader !== undefined && this.#isWell(leader)) quorum.node = leader;
    else if (quorum.node === undefined || !nodes.includes(quorum.node)) this.#moveOn(quorum);
  }

  /** Closes the pools of tablet servers that have left the cluster, or that hold none of our tables. */
  prune(): void {
    const { size } = this.#gates;
    const longAgo = now() - FORGET_AFTER_MS;
    for (const [node, time] of this.#namedAt) {
      if (time > longAgo || this.#masters.nodes.includes(node)) continue;
      this.#namedAt.delete(node);
      this.#gates.delete(node);
    }
    if (this.#gates.size < size) this.#setNodes([...this.#gates.keys()]);
  }

  /** Finds the leading master, and pings each tablet server in the background so that monitors see any that is out of reach. */
  async start(): Promise<void> {
    await this.#findLeader();
    const listed = this.background.run(this.silenceMs, (task) => this.askMaster(task, listTabletServers()));
    // The list is no condition of starting: calls find their own servers.
    for (const node of await keepAlive(listed).catch(() => [])) this.#probe(node);
  }

  /** Asks all the masters at once, so that a frozen one delays nothing. */
  async #findLeader(): Promise<void> {
    const { nodes } = this.#masters;
    const timeoutMs = Math.min(ELECTION_MS, this.settings.callTimeoutMs);
    const problems = new Map<string, unknown>();
    let found = false;
    const askOne = async (operation: Operation, node: string): Promise<void> => {
      if (!(await this.ask(operation, node, connectToMaster())))
        throw new Refusal('SERVER_ERROR', 'it is a follower', 'wait');
      found = true;
      this.#masters.node = node;
    };
    const mayRetry = (node: string, error: unknown): boolean => {
      problems.set(node, error);
      return !found && cureFor(error) !== undefined;
    };
    const searches = nodes.map((node) =>
      this.background.run(timeoutMs, (task) =>
        this.executor.retry(
          task,
          () => askOne(task, node),
          (error) => mayRetry(node, error),
        ),
      ),
    );
    await keepAlive(Promise.any(searches)).catch(({ errors }: AggregateError) => {
      const lines = nodes.map((node, index) => `${node}: ${messageOf(problems.get(node) ?? errors[index])}`);
      const message = `${this.executor.cluster.subject}: found no leading master; list them all in masters (${lines.join('; ')})`;
      throw errors.find(isPermanent) ?? new MillpondError('CONNECT_FAILED', message, { cause: errors[0] });
    });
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
    this.#probe(node);
    return false;
  }

  #probe(node: string): void {
    this.background.nudge(node, this.silenceMs, (task) => this.ask(task, node, this.#pingFor(node)));
  }

  #pingFor(node: string): Rpc<void> {
    return this.#masters.nodes.includes(node) ? PING_MASTER : PING_TABLET_SERVER;
  }

  #admit(node: string): Gate {
    this.#setNodes([...this.#gates.keys(), node]);
    const gate = new Gate(this.settings.maxInFlight);
    this.#gates.set(node, gate);
    this.#namedAt.set(node, now());
    return gate;
  }

  #setNodes(nodes: string[]): void {
    const { masters } = this.settings;
    this.executor.cluster.setNodes([...masters, ...nodes.filter((node) => !this.#masters.nodes.includes(node))]);
  }

  async #connect(context: CreateContext & { node: string }): Promise<Connection> {
    const { node, signal } = context;
    const { addressMap, tls, username = processUser() } = this.settings;
    const address = addressMap[node] ?? node;
    const socket = await dial(address, signal, undefined, { sharedReads: true }).catch((cause) => {
      if (this.#masters.nodes.includes(node)) throw cause;
      const hint = address === node ? 'if that cannot be reached from here, see addressMap' : `mapped to ${address}`;
      throw new Error(`the tablet server advertises ${node} (${hint}): ${messageOf(cause)}`, { cause });
    });
    try {
      const { host } = parseAddress(address) as { host: string };
      const stream = await negotiate(socket, host, node, { username, tls });
      return new Connection(stream, node, this.#pingFor(node), this.silenceMs, context);
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }
}
