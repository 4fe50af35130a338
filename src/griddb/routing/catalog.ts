import { MillpondError } from '../../base/errors.js';
import { quote, suggest } from '../../base/text.js';
import { branchAll } from '../../driver/branches.js';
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
  namesRequest,
  type Place,
  readDescription,
  readExists,
  readNames,
} from '../messages/containers.js';
import { Fault, faultOf, isStale, unrepeatable } from '../messages/errors.js';
import { parseName, partitionOf } from '../wire/names.js';
import type { Router } from './router.js';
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
  readonly #seen = new Set<string>();

  constructor(router: Router, mode: Int64Mode) {
    this.#router = router;
    this.mode = mode;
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
    if (connection.era <= container.era) return work(connection);
    return this.#confirm(operation, container, connection).then(() => work(connection));
  }

  /** Statements name a container only by a number, which a server that lost its data gives to another. */
  async #confirm(operation: Operation, container: Container, connection: Connection): Promise<void> {
    const { name } = container.description;
    const place = { name: parseName(name), partition: container.partition, database: connection.database };
    const routes = await this.#router.routes(operation);
    const hasMoved = partitionOf(place.name, routes.owners.length) !== place.partition;
    const found = hasMoved
      ? undefined
      : await this.#describe(operation, place, connection).catch((error) => Promise.reject(notRun(error)));
    if (!container.is(found)) {
      throw new MillpondError('SERVER_ERROR', `container ${quote(name)} has changed`, { serverCode: Fault.oldSchema });
    }
    container.era = Math.max(container.era, connection.era);
  }

  /** `name` is as the user spelt it. */
  async create(name: string, { type, schema, ifNotExists }: Definition, operation: Operation): Promise<void> {
    const place = await this.#place(name, operation);
    const taken = (cause?: unknown): void => {
      if (!ifNotExists) throw new MillpondError('ALREADY_EXISTS', `container ${quote(name)} already exists`, { cause });
    };
    let tried = false;
    await this.#router.send(operation, place.partition, async (connection) => {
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
    const place = await this.#place(name, operation);
    let inDoubt: unknown;
    const found = await this.#router.send(operation, place.partition, async (connection) => {
      const [askId, id] = [this.#router.nextId(), this.#router.nextId()];
      const exists = await connection.request(askId, describeRequest(askId, place), readExists, operation);
      if (!exists) return inDoubt !== undefined;
      // What is there now may have been made since the first drop.
      if (inDoubt !== undefined) throw unrepeatable(inDoubt, 'the container is there, and may be a new one');
      await connection.request(id, dropRequest(id, place), ignore, operation).catch((error) => {
        if (error instanceof MillpondError && error.mayHaveRun) inDoubt = error;
        throw error;
      });
      return true;
    });
    this.schemas.forget(name);
    this.#seen.delete(name);
    if (!found) throw this.#unknown(name);
  }

  async list(operation: Operation): Promise<string[]> {
    const { owners } = await this.#router.routes(operation);
    const lists = await branchAll(operation, [...owners.keys()], (partition, one) =>
      this.#router.send(one, partition, (connection) => {
        const id = this.#router.nextId();
        return connection.request(id, namesRequest(id, partition), readNames, one);
      }),
    );
    return lists.flat().sort();
  }

  async #fetch(name: string, operation: Operation): Promise<Container> {
    const place = await this.#place(name, operation);
    return this.#router.send(operation, place.partition, async (connection) => {
      const description = await this.#describe(operation, place, connection);
      if (description === undefined) throw this.#unknown(name);
      this.#remember(name);
      return new Container(description, place.partition, connection.era, this.mode);
    });
  }

  #describe(operation: Operation, place: Place, connection: Connection): Promise<Description | undefined> {
    const id = this.#router.nextId();
    return connection.request(id, describeRequest(id, place), readDescription, operation);
  }

  async #place(text: string, operation: Operation): Promise<Place> {
    const name = parseName(text);
    const { owners, database } = await this.#router.routes(operation);
    return { name, partition: partitionOf(name, owners.length), database };
  }

  #remember(name: string): void {
    if (this.#seen.size < MOST_SUGGESTIONS) this.#seen.add(name.toLowerCase());
  }

  #unknown(name: string): MillpondError {
    this.#seen.delete(name);
    return new MillpondError('UNKNOWN_TABLE', `there is no container ${quote(name)}${suggest(name, this.#seen)}`);
  }
}
