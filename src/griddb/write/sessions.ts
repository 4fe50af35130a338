import { randomBytes } from 'node:crypto';
import { now } from '../../base/time.js';
import type { Operation } from '../../driver/operation.js';
import { notRun } from '../../driver/errors.js';
import { Strays } from '../../rows/strays.js';
import type { Connection } from '../connection/connection.js';
import type { Container } from '../routing/container.js';
import { Fault, faultOf, isStale, unrepeatable } from '../messages/errors.js';
import { queryRequest } from '../messages/query.js';
import { CommitMode, type Session, SessionMode, sessionRequest } from '../messages/rows.js';
import type { Router } from '../routing/router.js';
import { ignore, type Reader, type RequestBytes, Statement } from '../wire/frames.js';

/** The server forgets a session after 300 s without use. A witness is taken for this long, and believed for twice that. */
const WITNESS_MS = 120_000;
const NO_ROWS = 'select * limit 0';

/**
 * A session that is opened but never written in, so the server does not log it. While it is there, the server has
 * neither restarted nor handed the partition on, and so still knows exactly which rows each session has stored.
 */
export interface Witness {
  readonly session: Session;
  readonly openedAt: number;
  readonly era: number;
  readonly node: string;
}

/** Sessions make the server skip a write that it has already run, or that a later one has overtaken. */
export class Sessions {
  /** For each aborted transaction whose end the server has yet to confirm: the request that ends it. */
  readonly orphans = new Set<() => Buffer>();
  readonly #router: Router;
  readonly #client = randomBytes(16);
  readonly #spare = new WeakMap<Container, Session[]>();
  readonly #strays = new Strays<{ container: Container; session: Session }>();
  #last = 0;

  constructor(router: Router) {
    this.#router = router;
  }

  /** The server learns of it with its first statement. */
  make(timeoutSeconds?: number): Session {
    return {
      client: this.#client,
      id: ++this.#last,
      mode: SessionMode.create,
      commit: CommitMode.auto,
      timeoutSeconds,
    };
  }

  /** Runs a statement in a session, which is made anew if the server has forgotten it. */
  run<R>(
    operation: Operation,
    connection: Connection,
    session: Session,
    id: number,
    request: () => RequestBytes,
    read: (reply: Reader) => R,
    corrections = 2,
  ): Promise<R> {
    const asked = connection.request(id, request(), read, operation);
    session.mode = SessionMode.existing;
    return asked.catch((error) => {
      const fault = faultOf(error);
      if (corrections === 0 || operation.done || (fault !== Fault.noSuchSession && fault !== Fault.sessionExists))
        throw error;
      if (fault === Fault.noSuchSession) session.mode = SessionMode.create;
      return this.run(operation, connection, session, id, request, read, corrections - 1);
    });
  }

  /**
   * Gives a session that the server has, and whose transactions time out as asked. It is opened with a query for
   * no rows, so that a changed schema is found now, while it can be handled unseen.
   */
  async open(
    operation: Operation,
    connection: Connection,
    container: Container,
    timeoutSeconds?: number,
  ): Promise<Session> {
    let session = timeoutSeconds === undefined ? undefined : this.#spare.get(container)?.pop();
    if (session !== undefined && session.timeoutSeconds !== timeoutSeconds) {
      connection.tell(sessionRequest(Statement.closeSession, this.#router.nextId(), container, session));
      session = undefined;
    }
    session ??= this.make(timeoutSeconds);
    await this.#touch(operation, connection, container, session).catch((error) => Promise.reject(notRun(error)));
    return session;
  }

  /** Notes a session with a write that was given up, and might yet arrive. */
  addStray(container: Container, session: Session): void {
    this.#strays.add(container.description.name, { container, session });
  }

  /** Moves each stray session of the container past its write, which the server will then skip. Undefined if there is none. */
  fence(operation: Operation, connection: Connection, { description }: Container): Promise<void> | undefined {
    if (!this.#strays.has(description.name)) return undefined;
    return this.#strays.fence(description.name, operation, ({ container, session }, one) =>
      // A server that refuses the fence's schema would refuse the stray's.
      this.#touch(one, connection, container, session).catch((error) => isStale(error) || Promise.reject(error)),
    );
  }

  #touch(operation: Operation, connection: Connection, container: Container, session: Session): Promise<void> {
    const id = this.#router.nextId();
    const query = { text: NO_ROWS, limit: Infinity, timeoutSeconds: session.timeoutSeconds };
    return this.run(operation, connection, session, id, () => queryRequest(id, container, session, query), ignore);
  }

  /** Keeps a session, all of whose statements were answered, for the container's next transaction. */
  keep(container: Container, session: Session): void {
    session.commit = CommitMode.auto;
    const spare = this.#spare.get(container);
    if (spare === undefined) this.#spare.set(container, [session]);
    else spare.push(session);
  }

  /** `last` if it will do, or else a new witness. */
  async witness(
    operation: Operation,
    connection: Connection,
    container: Container,
    last: Witness | undefined,
  ): Promise<Witness> {
    if (last?.node === connection.node && last.era >= connection.era && now() - last.openedAt < WITNESS_MS) return last;
    const openedAt = now();
    return {
      session: await this.open(operation, connection, container),
      openedAt,
      era: connection.era,
      node: connection.node,
    };
  }

  /** Rejects unless the witness is still there. */
  async testify(
    operation: Operation,
    connection: Connection,
    container: Container,
    witness: Witness,
    doubt: unknown,
  ): Promise<void> {
    let isThere = now() - witness.openedAt < 2 * WITNESS_MS;
    // This abort is refused either way, but for its id only if the session was found.
    const id = this.#router.nextId();
    await connection
      .request(id, sessionRequest(Statement.abort, id, container, witness.session), ignore, operation)
      .catch((error) => {
        if (faultOf(error) === Fault.noSuchSession) isThere = false;
        else if (faultOf(error) !== Fault.idSkipped) throw error;
      });
    if (!isThere)
      throw unrepeatable(doubt, 'the server can no longer tell which of its rows, which have no key, it stored');
  }
}
