import type { Socket } from 'node:net';
import { formatAddress, parseAddress } from '../../../base/address.js';
import { later } from '../../../base/time.js';
import type { ConnectContext } from '../../../driver/connection.js';
import { dial } from '../../../net/dial.js';
import type { ThriftSettings } from '../../options.js';
import type { Shared } from '../types.js';
import { HttpClient } from './client.js';
import { HttpConnection } from './connection.js';
import { Cookies } from './cookies.js';
import { httpLogin } from './login.js';

function hostHeader(host: string, port: number | undefined, secure: boolean): string {
  const usualPort = secure ? 443 : 80;
  const address = formatAddress({ host, port: port ?? usualPort });
  return address.replace(new RegExp(`:${usualPort}$`), '');
}

/** Users' headers replace ours of the same name. Their cookies are the first in the jar. */
function fixedHeaders(given: Readonly<Record<string, string>>, host: string, cookies: Cookies): string[] {
  const ours = { Host: host, Connection: 'keep-alive', 'Content-Type': 'application/x-thrift' };
  const all = Object.entries({ ...ours, 'User-Agent': 'millpond', ...given });
  const byName = new Map(all.map((header) => [header[0].toLowerCase(), header]));
  cookies.update(byName.get('cookie')?.[1].split(';') ?? []);
  byName.delete('cookie');
  return [...byName.values()].flat();
}

export async function connectHttp(
  settings: ThriftSettings,
  context: ConnectContext,
  host: string,
  shared: Shared,
): Promise<HttpConnection> {
  const { node, signal } = context;
  const { auth, tls, path = '/', maxMessageBytes } = settings;
  const timeoutMs = settings.pool.createTimeoutMs;
  const { port } = parseAddress(node) as { port?: number };
  const target = { node, host, port, path, secure: tls !== undefined, maxMessageBytes };
  const cookies = new Cookies();
  const headers = fixedHeaders(settings.headers ?? {}, hostHeader(host, port, target.secure), cookies);
  const login = await httpLogin(auth, { node, host, timeoutMs }, cookies);
  // A server that hangs up unannounced may have restarted, and lost what a session had opened.
  const clientOn = (socket: Socket): HttpClient => new HttpClient(socket, target, () => context.retire());
  const how = { sharedReads: true, hostname: host };
  const socket = await dial(node, signal, tls, how);
  // Not by name, which may stand for several servers.
  const address = port === undefined ? node : formatAddress({ host: socket.remoteAddress ?? host, port });
  const redial = async (): Promise<HttpClient> => {
    const control = new AbortController();
    const timer = later(timeoutMs, () => control.abort(new Error(`no answer within ${timeoutMs} ms`)));
    return clientOn(await dial(address, control.signal, tls, how).finally(() => clearTimeout(timer)));
  };
  return new HttpConnection({ client: clientOn(socket), redial, headers, cookies, login }, context, shared);
}
