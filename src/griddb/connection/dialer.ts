import { createHash } from 'node:crypto';
import { isPermanent, MillpondError, messageOf } from '../../base/errors.js';
import type { ConnectContext } from '../../driver/connection.js';
import { dial } from '../../net/dial.js';
import { Protocol } from '../messages/login.js';
import type { GridDBSettings } from '../options.js';
import { Connection } from './connection.js';

/** Opens connections, and notes when a server could have restarted. */
export class Dialer {
  /** For each node that is no seed: how we came to know it. */
  readonly origins = new Map<string, string>();
  readonly #settings: GridDBSettings;
  readonly #open = new Set<Connection>();
  #era = 0;

  constructor(settings: GridDBSettings) {
    this.#settings = settings;
  }

  connect(context: ConnectContext, protocol: Protocol): Promise<Connection> {
    return this.#connect(context, protocol).catch((cause) => {
      const origin = this.origins.get(context.node);
      if (origin === undefined || isPermanent(cause)) throw cause;
      throw new MillpondError('CONNECT_FAILED', `${messageOf(cause)} (${origin})`, { cause });
    });
  }

  async #connect(context: ConnectContext, protocol: Protocol): Promise<Connection> {
    const { clusterName, database, username, password, tls } = this.#settings;
    const passwordHash = createHash('sha256').update(password).digest('hex');
    const socket = await dial(context.node, context.signal, tls, { sharedReads: true });
    const connection = new Connection(socket, context, protocol, (failure) => {
      if (this.#open.delete(connection)) context.evict(failure);
    });
    await connection.logIn({ clusterName, database, username, passwordHash }, () => this.#date(connection));
    this.#open.add(connection);
    return connection;
  }

  /**
   * A server can restart while its old sockets still look open. So a connection begins a new era, unless an older one
   * answers after it has reached the server, which shows that both reach the same run.
   */
  #date(connection: Connection): void {
    connection.era = ++this.#era;
    if (connection.protocol === Protocol.sql) return;
    const older = [...this.#open].find(({ node }) => node === connection.node);
    older?.ping().then(
      () => (connection.era = older.era),
      () => {},
    );
  }
}
