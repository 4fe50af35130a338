import { userInfo } from 'node:os';
import { parseAddress } from '../../base/address.js';
import { messageOf } from '../../base/errors.js';
import type { ConnectContext } from '../../driver/connection.js';
import { handshake } from '../../driver/handshake.js';
import { dial } from '../../net/dial.js';
import { MASTER, ping, type Rpc, TABLET_SERVER } from '../messages/rpc.js';
import type { KuduSettings } from '../options.js';
import { Connection } from './connection.js';
import { negotiate } from './negotiate.js';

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

/** Opens connections to masters and tablet servers. */
export class Dialer {
  readonly #settings: KuduSettings;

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
    const { node, signal } = context;
    const { addressMap, tls, username = processUser() } = this.#settings;
    const address = addressMap[node] ?? node;
    const socket = await dial(address, signal, undefined, { sharedReads: true }).catch((cause) => {
      if (this.#isMaster(node)) throw cause;
      const hint = address === node ? 'if that cannot be reached from here, see addressMap' : `mapped to ${address}`;
      throw new Error(`the tablet server advertises ${node} (${hint}): ${messageOf(cause)}`, { cause });
    });
    const { host } = parseAddress(address) as { host: string };
    const stream = await handshake(socket, () => negotiate(socket, host, node, { username, tls }));
    return new Connection(stream, context, this.pingFor(node), this.silenceMs);
  }

  #isMaster(node: string): boolean {
    return this.#settings.masters.some(({ address }) => address === node);
  }
}
