import { MillpondError } from '../../base/errors.js';
import type { Command } from '../../driver/execution.js';
import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import { type Cure, cureFor, Refusal } from '../messages/refusals.js';
import type { Rpc } from '../messages/rpc.js';
import type { Quorum, Servers } from './servers.js';

/** A command for the server that leads. It is repeated for as long as it fails in a way that time or another may cure. */
export abstract class LeaderCommand<Result> implements Command<Connection, Result> {
  readonly #servers: Servers;
  readonly #quorum: Quorum;
  /** Where the last attempt went. */
  #node: string | undefined = undefined;

  constructor(servers: Servers, quorum: Quorum) {
    this.#servers = servers;
    this.#quorum = quorum;
  }

  abstract attempt(connection: Connection): Promise<Result>;

  route(): string | Promise<string> {
    return this.routeTo(this.#quorum.node);
  }

  mayRetry(error: unknown): boolean {
    const cure = cureFor(error);
    if (cure === undefined || cure === 'look') return false;
    const quorum = this.#quorum;
    if (cure === 'move' && quorum.node === this.#node) this.#servers.moveOn(quorum);
    this.apply(cure);
    // Closing does not sit out an outage.
    const { calls, cluster } = this.#servers.executor;
    return !(calls.closed && !(error instanceof Refusal) && quorum.nodes.every((node) => cluster.isAiling(node)));
  }

  protected routeTo(node: string | undefined): string {
    this.#node = node;
    if (node === undefined) throw new Refusal('SERVER_ERROR', 'the master knows of no live replica', 'move');
    return this.#servers.nodes.admit(node);
  }

  /** Does what else a cure asks for before the next attempt. */
  protected apply(_cure: Cure): void {}
}

/** One call to the leading master. */
export class MasterCommand<Result> extends LeaderCommand<Result> {
  readonly #operation: Operation;
  readonly #rpc: Rpc<Result>;

  constructor(servers: Servers, operation: Operation, rpc: Rpc<Result>) {
    super(servers, servers.masters);
    this.#operation = operation;
    this.#rpc = rpc;
  }

  attempt(connection: Connection): Promise<Result> {
    return connection.ask(this.#rpc, this.#operation);
  }

  override mayRetry(error: unknown): boolean {
    const mayHaveRun = error instanceof MillpondError && error.mayHaveRun;
    return super.mayRetry(error) && !(mayHaveRun && this.#rpc.atMostOnce);
  }
}
