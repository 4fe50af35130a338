import { createHash } from 'node:crypto';
import { isPermanent, MillpondError, messageOf } from '../../base/errors.js';
import { dial } from '../../net/dial.js';
import type { TlsOptions } from '../../net/tls-options.js';
import type { ConnectContext } from '../../driver/connection.js';
import { Connection } from './connection.js';
import type { Login } from '../messages/login.js';
import type { GridDBSettings } from '../options.js';

/** Opens connections, and notes when a server could have restarted. */
export class Dialer {
  /** For each node that is no seed: how we came to know it. */
  readonly origins = new Map<string, string>();
  readonly #login: Login;
  readonly #tls: TlsOptions | undefined;
  /** How many connections each node has. */
  readonly #open = new Map<string, number>();
  /** Rises whenever a server could have restarted unseen. */
  #era = 0;

  constructor({ clusterName, database, username, password, tls }: GridDBSettings) {
    const passwordHash = createHash('sha256').update(password).digest('hex');
    this.#login = { clusterName, database, username, passwordHash };
    this.#tls = tls;
  }

  connect(context: ConnectContext): Promise<Connection> {
    return this.#connect(context).catch((cause) => {
      const origin = this.origins.get(context.node);
      if (origin === undefined || isPermanent(cause)) throw cause;
      throw new MillpondError('CONNECT_FAILED', `${messageOf(cause)} (${origin})`, { cause });
    });
  }

  async #connect(context: ConnectContext): Promise<Connection> {
    const { node, signal, evict } = context;
    const socket = await dial(node, signal, this.#tls, { sharedReads: true });
    let isOpen = false;
    const connection = new Connection(socket, context, (failure) => {
      if (!isOpen) return;
      if (this.#count(node, -1) === 0 || !connection.closing) this.#era++;
      evict(failure);
    });
    await connection.logIn(this.#login);
    isOpen = true;
    this.#count(node, 1);
    connection.era = this.#era;
    return connection;
  }

  #count(node: string, change: number): number {
    const count = (this.#open.get(node) ?? 0) + change;
    if (count === 0) this.#open.delete(node);
    else this.#open.set(node, count);
    return count;
  }
}
