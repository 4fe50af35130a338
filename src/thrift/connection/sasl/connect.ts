import { loginDeadline } from '../../../auth/deadline.js';
import { Gssapi } from '../../../auth/gssapi.js';
import { initiate } from '../../../auth/kerberos/initiate.js';
import { guardFor } from '../../../auth/login-guard.js';
import type { Mechanism } from '../../../auth/mechanism.js';
import type { KerberosAuth, PlainAuth } from '../../../auth/options.js';
import { plain } from '../../../auth/plain.js';
import { hasCode } from '../../../base/errors.js';
import type { ConnectContext } from '../../../driver/connection.js';
import { handshake } from '../../../driver/handshake.js';
import { dial } from '../../../net/dial.js';
import type { ThriftSettings } from '../../options.js';
import { Connection } from '../connection.js';
import { framed } from '../transports.js';
import type { Shared } from '../types.js';
import { logIn } from './handshake.js';
import { wrapped } from './transport.js';

/** The `auth` that the options allow on a socket. */
type SaslAuth = PlainAuth | (KerberosAuth & { service: string });

export async function connectSasl(
  settings: ThriftSettings,
  context: ConnectContext,
  host: string,
  shared: Shared,
): Promise<Connection> {
  const { node, signal, hostname } = context;
  const { tls, maxMessageBytes } = settings;
  const auth = settings.auth as SaslAuth;
  const deadline = loginDeadline(settings.pool.createTimeoutMs);

  /** The mechanism lives as long as the socket, since it may wrap every message. */
  async function open(mechanism: Mechanism, secret?: string): Promise<Connection> {
    const socket = await dial(node, signal, tls, { sharedReads: true, hostname }).catch((error) => {
      mechanism.dispose();
      throw error;
    });
    socket.once('close', () => mechanism.dispose());
    await handshake(socket, () => logIn(socket, node, mechanism, deadline, secret));
    const { layer } = mechanism;
    const transport = layer ? wrapped(layer, maxMessageBytes, shared.codec.newReader()) : framed(maxMessageBytes);
    return new Connection(socket, transport, context, shared);
  }

  if (auth.type === 'kerberos') {
    return open(new Gssapi(await initiate(auth, { service: auth.service, host }, deadline), auth.protection));
  }
  const { username, password } = auth;
  const isRefusal = (error: unknown): boolean => hasCode(error, 'AUTH_FAILED');
  return guardFor(auth, node).attempt(() => open(plain(username, password), password), isRefusal);
}
