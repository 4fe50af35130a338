import { userInfo } from 'node:os';
import { loginDeadline } from '../../auth/deadline.js';
import { Gssapi } from '../../auth/gssapi.js';
import { initiate } from '../../auth/kerberos/initiate.js';
import type { Mechanism } from '../../auth/mechanism.js';
import type { KerberosAuth } from '../../auth/options.js';
import { plain } from '../../auth/plain.js';
import { parseAddress } from '../../base/address.js';
import { MillpondError, messageOf } from '../../base/errors.js';
import type { ConnectContext } from '../../driver/connection.js';
import { handshake } from '../../driver/handshake.js';
import { dial } from '../../net/dial.js';
import { MASTER, ping, type Rpc, TABLET_SERVER } from '../messages/rpc.js';
import { requestToken, type Token } from '../messages/token.js';
import type { KuduSettings } from '../options.js';
import { Connection } from './connection.js';
import { type Login, negotiate } from './negotiate.js';
import { TokenStore } from './tokens.js';

const PING_MASTER = ping(MASTER);
const PING_TABLET_SERVER = ping(TABLET_SERVER);
/** A connection is given up after this much silence: a third of a call's time, within these bounds. */
const SHORTEST_SILENCE_MS = 500;
const LONGEST_SILENCE_MS = 5000;

function processUser(): string {
  try {
    return userInfo().username;
  } catch {
    // Containers often run under an id that has no name.
    return 'millpond';
  }
}

const hostOf = (address: string): string => (parseAddress(address) as { host: string }).host;

/** Opens connections to masters and tablet servers. */
export class Dialer {
  readonly #settings: KuduSettings;
  readonly #tokens = new TokenStore();
  #renewing = false;

  constructor(settings: KuduSettings) {
    this.#settings = settings;
  }

  get silenceMs(): number {
    return Math.min(Math.max(this.#settings.callTimeoutMs / 3, SHORTEST_SILENCE_MS), LONGEST_SILENCE_MS);
  }

  pingFor(node: string): Rpc<void> {
    return this.#isMaster(node) ? PING_MASTER : PING_TABLET_SERVER;
  }

  async connect(context: ConnectContext): Promise<Connection> {
    const { auth, username = processUser() } = this.#settings;
    if (auth === undefined) return this.#open(context, { mechanism: async () => plain(username, '') });
    const deadline = loginDeadline(this.#settings.pool.createTimeoutMs);
    const token = this.#tokens.get(auth);
    const bringsToken = token === undefined && this.#isMaster(context.node);
    if (this.#tokens.isDue(auth) && !bringsToken) this.#renewToken(auth);
    try {
      return await this.#openSecured(context, auth, deadline, token);
    } catch (error) {
      // The server has refused the token, or has a certificate from another authority than the token's.
      if (token === undefined || !(error instanceof MillpondError)) throw error;
      if (error.serverCode !== undefined) this.#tokens.drop(token);
      return this.#openSecured(context, auth, deadline);
    }
  }

  /** Logs in with the token if there is one and the server takes it, and otherwise by Kerberos. */
  async #openSecured(
    context: ConnectContext,
    auth: KerberosAuth,
    deadline: number,
    token?: Token,
  ): Promise<Connection> {
    const server = { service: 'kudu', host: hostOf(context.node) };
    let gssapi: Mechanism | undefined;
    const mechanism = async (): Promise<Mechanism> => (gssapi ??= new Gssapi(await initiate(auth, server, deadline)));
    // Servers allow 3 s for a negotiation, so the ticket is got first.
    if (token === undefined) await mechanism();
    const connection = await this.#open(context, { auth, token, mechanism }).finally(() => gssapi?.dispose());
    if (gssapi !== undefined && this.#isMaster(context.node)) {
      // Without a token, Kerberos goes on serving.
      const issued = await connection.ask(requestToken()).catch(() => undefined);
      if (issued !== undefined) this.#tokens.set(auth, issued);
    }
    return connection;
  }

  /** In the background, on connections of its own: those in the pools may have logged in with the old token. */
  #renewToken(auth: KerberosAuth): void {
    if (this.#renewing) return;
    this.#renewing = true;
    const { masters, pool } = this.#settings;
    const visits = masters.map(async ({ address }) => {
      const context = { node: address, signal: AbortSignal.timeout(pool.createTimeoutMs), evict() {}, retire() {} };
      await (await this.#openSecured(context, auth, loginDeadline(pool.createTimeoutMs))).close();
    });
    void Promise.allSettled(visits).then(() => (this.#renewing = false));
  }

  async #open(context: ConnectContext, login: Pick<Login, 'auth' | 'token' | 'mechanism'>): Promise<Connection> {
    const { node, signal } = context;
    const { addressMap, tls } = this.#settings;
    const address = addressMap[node] ?? node;
    const socket = await dial(address, signal, undefined, { sharedReads: true }).catch((cause) => {
      if (this.#isMaster(node)) throw cause;
      const hint = address === node ? 'if that cannot be reached from here, see addressMap' : `mapped to ${address}`;
      throw new Error(`the tablet server advertises ${node} (${hint}): ${messageOf(cause)}`, { cause });
    });
    const stream = await handshake(socket, () => negotiate(socket, { node, host: hostOf(address), tls, ...login }));
    return new Connection(stream, context, this.pingFor(node), this.silenceMs);
  }

  #isMaster(node: string): boolean {
    return this.#settings.masters.some(({ address }) => address === node);
  }
}
