import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import type { Context } from '../context.js';
import type { Session } from '../messages/rows.js';
import type { Container } from '../routing/container.js';
import type { Witness } from './sessions.js';

/** What the writes to one container share. */
export class Lane {
  readonly context: Context;
  readonly container: Container;
  witness: Witness | undefined = undefined;
  readonly #idle: Session[] = [];

  constructor(context: Context, container: Container) {
    this.context = context;
    this.container = container;
  }

  /** The server skips a statement that another has overtaken in its session, so each under way needs one of its own. */
  takeSession(): Session {
    return this.#idle.pop() ?? this.context.sessions.make();
  }

  /** A session whose statement `mayStillRun` is fenced off before later writes, and never used again. */
  endSession(session: Session, mayStillRun: boolean): void {
    if (mayStillRun) this.context.sessions.addStray(this.container, session);
    else this.#idle.push(session);
  }

  /** Runs `work` on a connection to the container's owner, after any fences, with retries. */
  send<R>(operation: Operation, work: (connection: Connection) => Promise<R>): Promise<R> {
    const { container, context } = this;
    return context.catalog.send(operation, container, (connection) => {
      const fenced = context.sessions.fence(operation, connection, container);
      return fenced === undefined ? work(connection) : fenced.then(() => work(connection));
    });
  }
}
