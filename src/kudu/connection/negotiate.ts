import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ConnectionOptions } from 'node:tls';
import { authFailed, type Mechanism } from '../../auth/mechanism.js';
import type { KerberosAuth } from '../../auth/options.js';
import { hasCode } from '../../base/errors.js';
import { readTlsFiles } from '../../net/dial.js';
import type { TlsOptions } from '../../net/tls-options.js';
import { connectionContext, FEATURES, offer, tokenExchange } from '../messages/negotiation.js';
import type { Token } from '../messages/token.js';
import { bindChannel, logIn } from './sasl.js';
import { takeStep } from './step.js';
import { shakeHands } from './tunnel.js';

const SET_UP_KERBEROS = "demands Kerberos, or another strong authentication; set auth: { type: 'kerberos' }";
const REMOVE_KERBEROS = 'does not offer Kerberos; remove auth if the cluster is not secured';

/** How one connection logs in. */
export interface Login {
  readonly node: string;
  readonly host: string;
  readonly tls: TlsOptions | undefined;
  /** Without it the mechanism is PLAIN. */
  readonly auth?: KerberosAuth | undefined;
  /** The server may prefer this to the mechanism. */
  readonly token?: Token | undefined;
  mechanism(): Promise<Mechanism>;
}

/** Takes a new socket through Kudu's negotiation, and gives the stream that calls then travel on. */
export async function negotiate(socket: Socket, login: Login): Promise<Duplex> {
  const { node, tls, auth } = login;
  const name = auth === undefined ? 'PLAIN' : 'GSSAPI';
  // Kudu never wraps calls, so only TLS can give them the protection that is asked for.
  const mustEncrypt = tls !== undefined || (auth?.protection ?? 'auth') !== 'auth';
  const mayStayClear = !mustEncrypt && socket.remoteAddress === socket.localAddress;
  const ours = Object.values(FEATURES).filter((feature) => mayStayClear || feature !== FEATURES.tlsOnlyToAuthenticate);
  const mismatch = auth ? REMOVE_KERBEROS : SET_UP_KERBEROS;
  const terms = takeStep(socket, node, offer(ours, name, login.token !== undefined));
  const { features, mechanisms, wantsToken } = await terms.catch(advise(`it ${mismatch}`));
  const token = wantsToken ? login.token : undefined;
  if (token === undefined && !mechanisms.includes(name)) throw authFailed(`${node} ${mismatch}`);
  if (!features.includes(FEATURES.tls)) {
    if (tls ?? auth) throw authFailed(`${node} does not offer TLS, which the ${tls ? 'tls' : 'auth'} option requires`);
    return authenticate(socket, login);
  }
  const tunnel = await shakeHands(socket, node, await tlsOptionsFor(login, token));
  const staysClear = mayStayClear && features.includes(FEATURES.tlsOnlyToAuthenticate);
  if (staysClear) tunnel.discard();
  const stream = staysClear ? socket : tunnel.encrypt();
  if (token === undefined) return authenticate(stream, login, auth && tunnel.certificate);
  await takeStep(stream, node, tokenExchange(token.signed));
  return finish(stream);
}

async function tlsOptionsFor({ host, tls, auth }: Login, token: Token | undefined): Promise<ConnectionOptions> {
  const options = await readTlsFiles(tls ?? {});
  if (token !== undefined) Object.assign(options, { ca: token.ca, secureContext: undefined, rejectUnauthorized: true });
  const hasAuthority = options.ca !== undefined || options.secureContext !== undefined;
  return {
    host,
    // Under Kerberos the channel bindings verify the certificate, so no authority is needed.
    rejectUnauthorized: hasAuthority || (tls !== undefined && auth === undefined),
    // A cluster's CA signs only its servers, under names that clients often do not use.
    ...(options.servername === undefined && options.ca !== undefined && { checkServerIdentity: () => undefined }),
    ...options,
  };
}

/** Logs in by SASL. With a certificate, the server must vouch for it. */
async function authenticate(stream: Duplex, login: Login, certificate?: Buffer): Promise<Duplex> {
  const { node, auth } = login;
  const mechanism = await login.mechanism();
  const success = await logIn(stream, node, mechanism).catch(advise(auth ? mechanism.advice : `it ${SET_UP_KERBEROS}`));
  return finish(stream, certificate && bindChannel(node, success, mechanism.layer, certificate));
}

/** Awaited so that the context gets a TLS record of its own: the server would not see a call that shared one. */
function finish(stream: Duplex, wrappedNonce?: Buffer): Promise<Duplex> {
  return new Promise((resolve, reject) =>
    stream.write(connectionContext(wrappedNonce), (error) => (error ? reject(error) : resolve(stream))),
  );
}

/** Adds what to do to a server's refusal. */
function advise(advice: string): (error: unknown) => never {
  return (error) => {
    const isRefusal = hasCode(error, 'AUTH_FAILED') && error.serverCode !== undefined;
    throw isRefusal ? authFailed(`${error.message}; ${advice}`, error) : error;
  };
}
