import { hasCode, isPermanent, MillpondError, messageOf } from '../../base/errors.js';
import { notRun } from '../../driver/errors.js';
import type { Command } from '../../driver/execution.js';
import { Executor } from '../../driver/executor.js';
import { branch, branchAll, Preliminary } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import { SchemaCache } from '../../rows/schemas.js';
import type { Connection } from '../connection/connection.js';
import { Dialer } from '../connection/dialer.js';
import { ServerError } from '../messages/errors.js';
import { Protocol } from '../messages/login.js';
import { Members } from './members.js';
import { masterRequest, ownerRequest, readMaster, readOwner } from '../messages/routing.js';
import { GRIDDB_OPTIONS, type GridDBSettings } from '../options.js';

/** The cache that shares one fetch among many callers holds the routes under this name. */
const ROUTES = '';

export interface Routes {
  /** The node of each partition, where it has one. */
  readonly owners: readonly (string | undefined)[];
  /** The latest era of connections in which the cluster had this many partitions. */
  era: number;
}

/** Whether another attempt may do better. A pool that is merely busy is not such a case. */
export function isPassing(error: unknown): boolean {
  if (error instanceof ServerError) return error.passing;
  if (hasCode(error, 'ACQUIRE_TIMEOUT')) return error.cause !== undefined;
  // A node that has just left the cluster closes its pool on those who wait for it.
  return hasCode(error, 'CONNECTION_LOST') || hasCode(error, 'CONNECT_FAILED') || hasCode(error, 'POOL_CLOSED');
}

/** Finds the master and the owner of each partition, and carries requests there. */
export class Router {
  readonly executor: Executor<Connection>;
  readonly #members: Members;
  readonly #cache = new SchemaCache<Routes>({
    fetch: (_, operation) => this.#discover(operation),
    same: () => false,
    isStale: () => false,
  });
  #routes: Routes | undefined = undefined;
  #lastId = 1;

  constructor(settings: GridDBSettings) {
    const dialer = new Dialer(settings);
    this.executor = new Executor(settings, settings.nodes, {
      system: 'griddb',
      nodesSpec: GRIDDB_OPTIONS.nodes,
      connect: (context) => dialer.connect(context, this.#members.isSql(context.node) ? Protocol.sql : Protocol.noSql),
      persistent: true,
    });
    this.#members = new Members(settings, this.executor.cluster, dialer.origins);
  }

  /** The first of `count` statement ids, unique on any socket and rising within any session. */
  nextId(count = 1): number {
    return (this.#lastId += count) - count + 1;
  }

  /** Asks the cluster anew, once. */
  refresh(operation: Operation): Promise<Routes> {
    return this.#cache.fresh(ROUTES, operation);
  }

  async routes(operation: Operation): Promise<Routes> {
    // Any partition will do: what counts is that the cluster is asked, with retries.
    while (this.#routes === undefined) await this.send(new Preliminary(operation), 0, async () => {});
    return this.#routes;
  }

  /** The seeds or the `addressMap` have changed. */
  reconfigured(): void {
    this.#routes = undefined;
    this.#members.reseed();
  }

  /** Whether the routes suit this connection's server. A cluster made anew may have other partitions, and checks no hash. */
  async confirm(operation: Operation, routes: Routes, connection: Connection): Promise<boolean> {
    if (connection.era <= routes.era) return true;
    const id = this.nextId();
    const { partitions } = await connection
      .request(id, masterRequest(id), readMaster, operation)
      .catch((error) => Promise.reject(notRun(error)));
    if (partitions === routes.owners.length) routes.era = Math.max(routes.era, connection.era);
    else if (this.#routes === routes) this.#routes = undefined;
    return partitions === routes.owners.length;
  }

  /** Where to send the next SQL statement. */
  sqlNode(): string {
    return this.#members.sqlNode();
  }

  /** Runs `attempt` on a connection to the partition's owner until it succeeds or fails for good. It must be safe to repeat. */
  send<R>(
    operation: Operation,
    partition: number,
    attempt: Command<Connection, R>['attempt'],
    exclusive = false,
  ): Promise<R> {
    let failures = 0;
    let isTrusted = true;
    return this.executor.execute(operation, {
      route: () => (isTrusted ? this.#trustedOwner(partition) : undefined) ?? this.#reroute(operation, partition),
      attempt,
      mayRetry(error) {
        // One lost socket says nothing about who owns what.
        isTrusted = ++failures === 1 && hasCode(error, 'CONNECTION_LOST');
        return isPassing(error);
      },
      exclusive,
    });
  }

  /** One attempt. */
  #ask<R>(operation: Operation, node: string, attempt: (connection: Connection) => Promise<R>): Promise<R> {
    return this.executor.execute(operation, { route: () => node, attempt });
  }

  /** The partition's owner, unless it is unknown or ailing. */
  #trustedOwner(partition: number): string | undefined {
    const node = this.#routes?.owners[partition];
    return node === undefined || this.executor.cluster.isAiling(node) ? undefined : node;
  }

  async #reroute(operation: Operation, partition: number): Promise<string> {
    const { owners } = await this.refresh(operation);
    // A cluster made anew may have fewer partitions, and whichever node is asked will then deny knowing the container.
    const node = owners[partition % owners.length];
    if (node !== undefined) return node;
    throw new MillpondError('CONNECT_FAILED', `partition ${partition} has no owner at the moment`);
  }

  async #discover(operation: Operation): Promise<Routes> {
    const { partitions, master, informant } = await this.#findMaster(operation);
    const reach = (advertised: string): string => this.#members.reach(advertised, informant);
    const node = reach(master);
    this.#members.add(node);
    const routes = await this.#ask(operation, node, async (connection) => {
      const owners = await branchAll(operation, [...Array(partitions).keys()], (partition, one) => {
        const id = this.nextId();
        return connection.request(id, ownerRequest(id, partition), readOwner, one);
      });
      return { owners: owners.map((owner) => owner && reach(owner)), era: connection.era };
    }).catch((error) => {
      if (error instanceof ServerError) this.#members.refusedAsMaster(node);
      throw error;
    });
    this.#members.keep([node, ...routes.owners.filter((owner) => owner !== undefined)]);
    return (this.#routes = routes);
  }

  /** Asks every known node at once, so that a dead one holds nobody up. */
  #findMaster(operation: Operation): Promise<{ partitions: number; master: string; informant: string }> {
    const askNode = (node: string, one: Operation) =>
      this.#ask(one, node, async (connection) => {
        const id = this.nextId();
        const { partitions, master, isSelf } = await connection.request(id, masterRequest(id), readMaster, one);
        this.#members.heard(node, master, isSelf);
        return { partitions, master, informant: node };
      });
    return branch(operation, this.#members.nodes, askNode, (answers) => Promise.any(answers)).catch(
      ({ errors }: AggregateError) => {
        const telling = errors.find(isPermanent) ?? (errors.length === 1 ? errors[0] : undefined);
        if (telling !== undefined) throw telling;
        const message = `no node could name the master: ${errors.map(messageOf).join('; ')}`;
        throw new MillpondError('CONNECT_FAILED', message, { cause: new AggregateError(errors) });
      },
    );
  }
}
