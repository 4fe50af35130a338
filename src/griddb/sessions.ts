import { randomBytes } from 'node:crypto';
import { now } from '../base/time.js';
import type { Errand } from '../net/calls.js';
import { notRun } from '../rows/schemas.js';
import type { Connection } from './connection.js';
import type { Container } from './container.js';
import { Fault, faultOf, unrepeatable } from './messages/errors.js';
import { CommitMode, type Session, SessionMode, sessionRequest } from './messages/rows.js';
import type { Router } from './router.js';
import { ignore, type Reader, Statement } from './wire.js';

/** The server forgets a session after 300 s without use. A witness is taken for this long, and believed for twice that. */
const WITNESS_MS = 120_000;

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
  readonly #router: Router;
  readonly #client = randomBytes(16);
  #last = 0;

  constructor(router: Router) {
    this.#router = router;
  }

  /** The server learns of it with its first statement. */
  make(): Session {
    return { client: this.#client, id: ++this.#last, mode: SessionMode.create, commit: CommitMode.auto };
  }

  /** Runs a statement in a session, which is made anew if the server has forgotten it. */
  run<R>(
    errand: Errand,
    connection: Connection,
    session: Session,
    id: number,
    request: () => Buffer,
    read: (reply: Reader) => R,
    corrections = 2,
  ): Promise<R> {
    const asked = connection.ask(id, request(), read, errand);
    session.mode = SessionMode.existing;
    return asked.catch((error) => {
      const fault = faultOf(error);
      if (corrections === 0 || errand.done || (fault !== Fault.noSuchSession && fault !== Fault.sessionExists))
        throw error;
      if (fault === Fault.noSuchSession) session.mode = SessionMode.create;
      return this.run(errand, connection, session, id, request, read, corrections - 1);
    });
  }

  async open(errand: Errand, connection: Connection, container: Container, timeoutSeconds?: number): Promise<Session> {
    const [session, id] = [this.make(), this.#router.nextId()];
    const request = sessionRequest(Statement.openSession, id, container, session, { timeoutSeconds });
    await connection.ask(id, request, ignore, errand).catch((error) => Promise.reject(notRun(error)));
    session.mode = SessionMode.existing;
    return session;
  }

  /** `last` if it will do, or else a new witness. */
  async witness(
    errand: Errand,
    connection: Connection,
    container: Container,
    last: Witness | undefined,
  ): Promise<Witness> {
    if (last?.node === connection.node && last.era >= connection.era && now() - last.openedAt < WITNESS_MS) return last;
    const openedAt = now();
    return {
      session: await this.open(errand, connection, container),
      openedAt,
      era: connection.era,
      node: connection.node,
    };
  }

  /** Rejects unless the witness is still there. */
  async testify(
    errand: Errand,
    connection: Connection,
    container: Container,
    witness: Witness,
    doubt: unknown,
  ): Promise<void> {
    let isThere = now() - witness.openedAt < 2 * WITNESS_MS;
    // This abort is refused either way, but for its id only if the session was found.
    const id = this.#router.nextId();
    await connection
      .ask(id, sessionRequest(Statement.abort, id, container, witness.session), ignore, errand)
      .catch((error) => {
        if (faultOf(error) === Fault.noSuchSession) isThere = false;
        else if (faultOf(error) !== Fault.idSkipped) throw error;
      });
    if (!isThere)
      throw unrepeatable(doubt, 'the server can no longer tell which of its rows, which have no key, it stored');
  }
}
