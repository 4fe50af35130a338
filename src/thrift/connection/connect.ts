import { parseAddress } from '../../base/address.js';
import type { ConnectContext } from '../../driver/connection.js';
import { dial } from '../../net/dial.js';
import type { ThriftSettings } from '../options.js';
import { Connection } from './connection.js';
import { buffered, framed } from './transports.js';
import type { Shared, ThriftConnection } from './types.js';

/** Opens a connection with the transport and the login that the settings name. */
export async function connect(
  settings: ThriftSettings,
  context: ConnectContext,
  shared: Shared,
): Promise<ThriftConnection> {
  const { node, signal, hostname } = context;
  const { auth, tls, transport, maxMessageBytes } = settings;
  const host = hostname ?? (parseAddress(node) as { host?: string }).host ?? 'localhost';
  if (transport === 'http') return (await import('./http/connect.js')).connectHttp(settings, context, host, shared);
  if (auth !== undefined) return (await import('./sasl/connect.js')).connectSasl(settings, context, host, shared);
  const socket = await dial(node, signal, tls, { sharedReads: true, hostname });
  const framing =
    transport === 'framed' ? framed(maxMessageBytes) : buffered(maxMessageBytes, shared.codec.newReader());
  return new Connection(socket, framing, context, shared);
}

export function firstCallHint({ transport, protocol, tls, auth }: ThriftSettings): Error {
  const onSocket = transport !== 'http';
  const wire = `the ${auth && onSocket ? 'SASL' : transport} transport and the ${protocol} protocol`;
  const security = `${tls ? 'with' : 'without'} TLS${!auth && onSocket ? ' and without SASL (auth)' : ''}`;
  return new Error(
    `this connection has never answered: check that the server uses ${wire}, ${security}, and that it has no fewer workers than pool.max`,
  );
}
