import { hasCode, isPermanent } from '../../base/errors.js';
import type { Call } from '../../driver/calls.js';
import type { Loan } from '../../pool/loan.js';
import type { Row } from '../../rows/types.js';
import type { Connection } from '../connection/connection.js';
import type { Container } from '../routing/container.js';
import { isStale } from '../messages/errors.js';
import { NO_SESSION, rowsRequest } from '../messages/rows.js';
import type { Context } from '../context.js';
import { isPassing } from '../routing/router.js';
import type { RowBlock } from '../wire/row-writer.js';
import { Statement } from '../wire/frames.js';

/**
 * One `get`. When the schema and the route are known, its first attempt goes around the layers that retry:
 * with a thousand calls under way, keeping their frames alive costs more than all the rest.
 */
export class Get {
  readonly #context: Context;
  readonly #call: Call<Row | undefined>;
  readonly #name: string;
  readonly #key: unknown;

  constructor(context: Context, call: Call<Row | undefined>, name: string, key: unknown) {
    this.#context = context;
    this.#call = call;
    this.#name = name;
    this.#key = key;
  }

  /** Settles the call. */
  run(): void {
    const { catalog, router } = this.#context;
    const container = catalog.schemas.peek(this.#name)?.schema;
    const node = container && router.trustedOwner(container.partition);
    if (container === undefined || node === undefined) return this.#persist();
    let key: RowBlock;
    try {
      key = container.key(this.#key);
    } catch {
      // It may suit a newer schema.
      return this.#persist();
    }
    router.executor.borrow(this.#call, { node }, this.#attempt.bind(this, container, key), this.#failed.bind(this));
  }

  #attempt(container: Container, key: RowBlock, loan: Loan<Connection>): void {
    const [call, connection] = [this.#call, loan.value];
    call.sent(connection.node);
    const asked = this.#context.catalog.on(call, container, connection, () => this.#ask(container, key, connection));
    asked.then(
      (row) => {
        loan.release();
        call.resolve(row);
      },
      (error) => {
        if (hasCode(error, 'CALL_TIMEOUT')) loan.recheck();
        else loan.release();
        this.#failed(error);
      },
    );
  }

  #failed(error: unknown): void {
    if (this.#call.done || isPermanent(error) || !(isPassing(error) || isStale(error))) return this.#call.reject(error);
    this.#call.requeued(error);
    this.#persist();
  }

  #persist(): void {
    const [call, { catalog }] = [this.#call, this.#context];
    const found = catalog.schemas.use(this.#name, call, (container) => {
      const key = container.key(this.#key);
      return catalog.send(call, container, (connection) => this.#ask(container, key, connection));
    });
    found.then(call.resolve.bind(call), call.reject.bind(call));
  }

  #ask(container: Container, key: RowBlock, connection: Connection): Promise<Row | undefined> {
    const id = this.#context.router.nextId();
    const request = rowsRequest(Statement.getRow, id, container, NO_SESSION, key);
    return connection.ask(id, request, container.readRow, this.#call);
  }
}
