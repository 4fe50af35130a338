import { MillpondError } from '../../base/errors.js';
import { quote, suggest } from '../../base/text.js';
import { branchAll, Preliminary } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import type { Int64Mode } from '../../rows/int64.js';
import { notRun } from '../../driver/errors.js';
import { SchemaCache } from '../../rows/schemas.js';
import type { Connection } from '../connection/connection.js';
import { Container } from './container.js';
import type { Definition } from '../definition.js';
import {
  createRequest,
  type Description,
  describeRequest,
  dropRequest,
  readIdentity,
  namesRequest,
  type Place,
  readDescription,
  readExists,
  readNames,
} from '../messages/containers.js';
import { changed, Fault, faultOf, isStale, unrepeatable } from '../messages/errors.js';
import { type ContainerName, parseName, partitionOf } from '../wire/names.js';
import type { Router, Routes } from './router.js';
import type { SqlPort } from './sql-port.js';
import { describeTable } from './table-schema.js';
import { ignore } from '../wire/frames.js';

/** How many names are kept to suggest from, when one is misspelt. */
const MOST_SUGGESTIONS = 200;

/** The containers: making, dropping and listing them, and what is known of each. Names are folded unless they say otherwise. */
export class Catalog {
  readonly mode: Int64Mode;
  readonly schemas = new SchemaCache<Container>({
    fetch: (name, operation) => this.#fetch(name, operation),
    same: (old, fresh) => old.is(fresh.description) && old.partition === fresh.partition,
    isStale,
  });
  readonly #router: Router;
  readonly #sqlPort: SqlPort;
  readonly #seen = new Set<string>();

  constructor(router: Router, sqlPort: SqlPort, mode: Int64Mode) {
    this.#sqlPort = sqlPort;
    this.#router = router;
    this.mode = mode;
  }

  /** `schemas.use`, without the async frame that each of thousands of waiting reads would keep alive. */
  use<R>(name: string, operation: Operation, work: (container: Container) => Promise<R>): Promise<R> {
    const { schemas } = this;
    const [container, began] = [schemas.peek(name)?.schema, schemas.clock];
    if (container === undefined) return schemas.use(name, operation, work);
    const recover = (error: unknown): Promise<R> =>
      schemas.newer(name, operation, container, error, began).then(() => schemas.use(name, operation, work));
    try {
      return work(container).catch(recover);
    } catch (error) {
      return recover(error);
    }
  }

  /** Runs `work` on a connection to the container's owner, with retries. */
  send<R>(operation: Operation, container: Container, work: (connection: Connection) => Promise<R>): Promise<R> {
    return this.#router.send(operation, container.partition, (connection) =>
      this.on(operation, container, connection, work),
    );
  }

  /** Runs `work` once the container is known to be the same on this connection's server. */
  on<R>(
    operation: Operation,
    container: Container,
    connection: Connection,
    work: (connection: Connection) => Promise<R>,
  ): Promise<R> {
    if (container.isConfirmedOn(connection)) return work(connection);
    return this.#confirm(operation, container, connection).then(() => work(connection));
  }

  /** Statements name a container only by a number, which a server that lost its data gives to another. */
  async #confirm(operation: Operation, container: Container, connection: Connection): Promise<void> {
    const { name, partition, description } = container;
    const routes = await this.#router.routes(operation);
    const isInPlace =
      (await this.#router.confirm(operation, routes, connection)) &&
      partitionOf(name, routes.owners.length) === partition;
    const place = { name, partition, database: connection.database };
    const found = isInPlace
      ? await this.#describe(operation, place, connection).catch((error) => Promise.reject(notRun(error)))
      : undefined;
    if (!container.is(found)) throw changed(description.name);
    container.era = Math.max(container.era, connection.era);
  }

  /** `name` is as the user spelt it. */
  async create(name: string, { type, schema, ifNotExists }: Definition, operation: Operation): Promise<void> {
    const taken = (cause?: unknown): void => {
      if (!ifNotExists) throw new MillpondError('ALREADY_EXISTS', `container ${quote(name)} already exists`, { cause });
    };
    let tried = false;
    await this.#atPlace(operation, parseName(name), async (connection, place) => {
      // The server takes a repeated definition in silence, so it is asked first.
      const [askId, id] = [this.#router.nextId(), this.#router.nextId()];
      if (!tried && (await connection.request(askId, describeRequest(askId, place), readExists, operation)))
        return taken();
      tried = true;
      await connection.request(id, createRequest(id, place, type, schema), ignore, operation).catch((error) => {
        if (faultOf(error) !== Fault.definitionDiffers) throw error;
        taken(error);
      });
    });
    this.#remember(name);
  }

  async drop(name: string, operation: Operation): Promise<void> {
    let inDoubt: unknown;
    const found = await this.#atPlace(operation, parseName(name), async (connection, place) => {
      const [askId, id] = [this.#router.nextId(), this.#router.nextId()];
      const identity = await connection.request(askId, describeRequest(askId, place), readIdentity, operation);
      if (identity === undefined) return inDoubt !== undefined;
      // What is there now may have been made since the first drop.
      if (inDoubt !== undefined) throw unrepeatable(inDoubt, 'the container is there, and may be a new one');
      if (identity.isPartitioned) return identity;
      await connection.request(id, dropRequest(id, place), ignore, operation).catch((error) => {
        if (error instanceof MillpondError && error.mayHaveRun) inDoubt = error;
        throw error;
      });
      return true;
    });
    if (typeof found === 'object') {
      await this.#sqlPort.update(operation, { text: `DROP TABLE "${found.name}"`, codes: [], cells: [] });
    }
    this.schemas.forget(name);
    this.#seen.delete(name);
    if (!found) throw this.#unknown(name);
  }

  async list(operation: Operation): Promise<string[]> {
    const { owners } = await this.#routed(
      operation,
      () => 0,
      async (_, routes) => routes,
    );
    const lists = await branchAll(operation, [...owners.keys()], (partition, one) =>
      this.#router.send(one, partition, (connection) => {
        const id = this.#router.nextId();
        return connection.request(id, namesRequest(id, partition), readNames, one);
      }),
    );
    return lists.flat().sort();
  }

  /** Rejects unless a partitioned table is still the one that we know. SQL would convert values to suit another. */
  async confirmTable(operation: Operation, { name, description }: Container): Promise<void> {
    const asking = new Preliminary(operation);
    const found = await this.#atPlace(asking, name, (connection, place) => this.#describe(asking, place, connection));
    if (!found?.isPartitioned || found.id !== description.id) throw changed(description.name);
  }

  async #fetch(name: string, operation: Operation): Promise<Container> {
    const { found, partition, era } = await this.#atPlace(operation, parseName(name), async (connection, place) => ({
      found: await this.#describe(operation, place, connection),
      partition: place.partition,
      era: connection.era,
    }));
    const description = found?.isPartitioned ? await describeTable(this.#sqlPort, operation, found) : found;
    if (description === undefined) throw this.#unknown(name);
    this.#remember(name);
    return new Container(description, partition, era, this.mode);
  }

  #describe(operation: Operation, place: Place, connection: Connection): Promise<Description | undefined> {
    const id = this.#router.nextId();
    return connection.request(id, describeRequest(id, place), readDescription, operation);
  }

  /** Runs `work` on a connection to the node that has, or would have, a container of this name. */
  #atPlace<R>(
    operation: Operation,
    name: ContainerName,
    work: (connection: Connection, place: Place) => Promise<R>,
  ): Promise<R> {
    const partitionIn = ({ owners }: Routes): number => partitionOf(name, owners.length);
    return this.#routed(operation, partitionIn, (connection, routes) =>
      work(connection, { name, partition: partitionIn(routes), database: connection.database }),
    );
  }

  /** Runs `work` with routes that suit its connection. */
  async #routed<R>(
    operation: Operation,
    partitionIn: (routes: Routes) => number,
    work: (connection: Connection, routes: Routes) => Promise<R>,
  ): Promise<R> {
    for (;;) {
      const routes = await this.#router.routes(operation);
      const done = await this.#router.send(operation, partitionIn(routes), async (connection) =>
        (await this.#router.confirm(operation, routes, connection))
          ? { result: await work(connection, routes) }
          : undefined,
      );
      if (done !== undefined) return done.result;
    }
  }

  #remember(name: string): void {
    if (this.#seen.size < MOST_SUGGESTIONS) this.#seen.add(name.toLowerCase());
  }

  #unknown(name: string): MillpondError {
    this.#seen.delete(name);
    return new MillpondError('UNKNOWN_TABLE', `there is no container ${quote(name)}${suggest(name, this.#seen)}`);
  }
}
