import type { ConnectContext } from '../../driver/connection.js';
import { dial } from '../../net/dial.js';
import type { ThriftSettings } from '../options.js';
import { Connection } from './connection.js';
import { buffered, framed } from './transports.js';
import type { Shared, ThriftConnection } from './types.js';

/** Opens a connection with the transport that the settings name. */
export async function connect(
  settings: ThriftSettings,
  context: ConnectContext,
  shared: Shared,
): Promise<ThriftConnection> {
  const { tls, transport, maxMessageBytes } = settings;
  const socket = await dial(context.node, context.signal, tls, { sharedReads: true, hostname: context.hostname });
  const framing =
    transport === 'framed' ? framed(maxMessageBytes) : buffered(maxMessageBytes, shared.codec.newReader());
  return new Connection(socket, framing, context, shared);
}

export function firstCallHint({ transport, protocol, tls }: ThriftSettings): Error {
  const wire = `the ${transport} transport and the ${protocol} protocol, ${tls ? 'with' : 'without'} TLS`;
  return new Error(
    `this connection has never answered: check that the server uses ${wire}, and that it has no fewer workers than pool.max`,
  );
}
