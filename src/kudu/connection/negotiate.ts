import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ConnectionOptions } from 'node:tls';
import { MillpondError } from '../../base/errors.js';
import { readTlsFiles } from '../../net/dial.js';
import type { TlsOptions } from '../../net/tls-options.js';
import { connectionContext, FEATURES, offer, saslPlain } from '../messages/negotiation.js';
import { converse } from './dialogue.js';
import { shakeHands } from './tunnel.js';

export interface Identity {
  username: string;
  tls: TlsOptions | undefined;
}

async function tlsOptionsFor(given: TlsOptions = {}): Promise<ConnectionOptions> {
  const options = await readTlsFiles(given);
  return {
    // A cluster signs its own certificates, so without its CA there is nothing to check them against.
    rejectUnauthorized: options.ca !== undefined || options.secureContext !== undefined,
    // That CA signs only the cluster's servers, under names that clients often do not use.
    ...(options.servername === undefined && options.ca !== undefined && { checkServerIdentity: () => undefined }),
    ...options,
  };
}

function refuse(message: string): never {
  throw new MillpondError('AUTH_FAILED', message, { permanent: true });
}

/** Takes a new socket through Kudu's negotiation, and gives the stream that calls then travel on. */
export async function negotiate(
  socket: Socket,
  host: string,
  node: string,
  { username, tls }: Identity,
): Promise<Duplex> {
  const mayStayClear = tls === undefined && socket.remoteAddress === socket.localAddress;
  const ours = Object.values(FEATURES).filter((feature) => mayStayClear || feature !== FEATURES.tlsOnlyToAuthenticate);
  const { features, mechanisms } = await converse(socket, node, offer(ours)).catch(explainKerberos);
  if (!mechanisms.includes('PLAIN')) refuse(`${node} demands Kerberos authentication, which is not supported`);
  let stream: Duplex = socket;
  if (features.includes(FEATURES.tls)) {
    const tunnel = await shakeHands(socket, node, { host, ...(await tlsOptionsFor(tls)) });
    if (mayStayClear && features.includes(FEATURES.tlsOnlyToAuthenticate)) tunnel.discard();
    else stream = tunnel.encrypt();
  } else if (tls !== undefined) refuse(`${node} does not offer TLS, which the tls option requires`);
  await converse(stream, node, saslPlain(username)).catch(explainKerberos);
  // Awaited so that it gets a TLS record of its own: the server would not see a call that shared one.
  await new Promise<void>((resolve, reject) =>
    stream.write(connectionContext(), (error) => (error ? reject(error) : resolve())),
  );
  return stream;
}

function explainKerberos(error: unknown): never {
  if (!(error instanceof MillpondError && error.code === 'AUTH_FAILED')) throw error;
  return refuse(
    `${error.message}; the server demands Kerberos or another strong authentication, which is not supported`,
  );
}
