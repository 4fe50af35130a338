import type { Socket } from 'node:net';
import { loginDeadline } from '../../auth/deadline.js';
import { Gssapi } from '../../auth/gssapi.js';
import { initiate } from '../../auth/kerberos/initiate.js';
import { guardFor } from '../../auth/login-guard.js';
import type { Mechanism } from '../../auth/mechanism.js';
import { plain } from '../../auth/plain.js';
import { parseAddress } from '../../base/address.js';
import { hasCode } from '../../base/errors.js';
import type { ConnectContext } from '../../driver/connection.js';
import { handshake } from '../../driver/handshake.js';
import { dial } from '../../net/dial.js';
import type { ThriftSettings } from '../options.js';
import { Connection } from './connection.js';
import { logIn, wrapped } from './sasl.js';
import { buffered, framed, type Transport } from './transports.js';
import type { Shared, ThriftConnection } from './types.js';

/** Opens a connection with the transport and the login that the settings name. */
export async function connect(
  settings: ThriftSettings,
  context: ConnectContext,
  shared: Shared,
): Promise<ThriftConnection> {
  const { node, signal, hostname } = context;
  const { auth, tls, transport, maxMessageBytes, pool } = settings;
  const host = hostname ?? (parseAddress(node) as { host?: string }).host ?? 'localhost';
  if (transport === 'http') return (await import('./http/connect.js')).connectHttp(settings, context, host, shared);

  const deadline = loginDeadline(pool.createTimeoutMs);
  const openSocket = (): Promise<Socket> => dial(node, signal, tls, { sharedReads: true, hostname });
  const over = (socket: Socket, framing: Transport): Connection => new Connection(socket, framing, context, shared);
  const withSasl = async (mechanism: Mechanism, secret?: string): Promise<Connection> => {
    let socket: Socket | undefined;
    try {
      const opened = (socket = await openSocket());
      await handshake(opened, () => logIn(opened, node, mechanism, deadline, secret));
      const { layer } = mechanism;
      return over(socket, layer ? wrapped(layer, maxMessageBytes, shared.codec.newReader()) : framed(maxMessageBytes));
    } finally {
      if (socket?.closed === false) socket.once('close', () => mechanism.dispose());
      else mechanism.dispose();
    }
  };

  if (auth?.type === 'kerberos') {
    const ticket = await initiate(auth, { service: auth.service as string, host }, deadline);
    return withSasl(new Gssapi(ticket, auth.protection));
  }
  if (auth?.type === 'plain') {
    const login = (): Promise<Connection> => withSasl(plain(auth.username, auth.password), auth.password);
    return guardFor(auth, node).attempt(login, (error) => hasCode(error, 'AUTH_FAILED'));
  }
  const framing =
    transport === 'framed' ? framed(maxMessageBytes) : buffered(maxMessageBytes, shared.codec.newReader());
  return over(await openSocket(), framing);
}

export function firstCallHint({ transport, protocol, tls, auth }: ThriftSettings): Error {
  const sasl = auth !== undefined && transport !== 'http';
  const security = `${tls ? 'with' : 'without'} TLS${auth === undefined && transport !== 'http' ? ' and without SASL (auth)' : ''}`;
  const wire = `the ${sasl ? 'SASL' : transport} transport and the ${protocol} protocol, ${security}`;
  return new Error(
    `this connection has never answered: check that the server uses ${wire}, and that it has no fewer workers than pool.max`,
  );
}
