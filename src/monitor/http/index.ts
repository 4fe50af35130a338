import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { type AddressInfo, isIP } from 'node:net';
import { formatAddress } from '../../base/address.js';
import { MillpondError } from '../../base/errors.js';
import type { BuiltInMonitor, MonitorContext } from '../context.js';
import type { HttpOptions } from '../types.js';
import { codeOf, describe } from '../words.js';
import { Live } from './live.js';
import { json, makeHandler, send } from './routes.js';

const LOOPBACK = /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/;
const MOST_CONNECTIONS = 256;

async function listen(handler: RequestListener, { host, port, allowedHosts }: Required<HttpOptions>): Promise<Server> {
  const allowed = new Set([host, ...allowedHosts].map((name) => name.toLowerCase()));
  let onLoopback = true;
  const server = createServer((request, response) => {
    // A web page can point its own name at 127.0.0.1, and would then be allowed to read the answers.
    const name = (request.headers.host ?? 'localhost').toLowerCase().replace(/:\d*$/, '');
    if (!onLoopback || LOOPBACK.test(name) || allowed.has(name)) handler(request, response);
    else send(response, json(403, { error: 'this Host is not allowed; see the option allowedHosts' }));
  });
  server.maxConnections = MOST_CONNECTIONS;
  server.on('connection', (socket) => socket.unref());
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    // What is not an address may be a secret in the wrong place, and Node's own error repeats it.
    const where = isIP(host) ? formatAddress({ host, port }) : `its host, port ${port}`;
    const message = `the http monitor cannot listen on ${where}: ${codeOf(cause)}`;
    throw new MillpondError('INVALID_OPTION', message);
  }
  onLoopback = LOOPBACK.test((server.address() as AddressInfo).address);
  return server.unref();
}

function urlOf(server: Server, basePath: string): string {
  const { address, port } = server.address() as AddressInfo;
  const host = address === '0.0.0.0' || address === '::' ? 'localhost' : address;
  return `http://${formatAddress({ host, port })}${basePath.replace(/\/*$/, '/')}`;
}

/** The live page, `/metrics`, `/health` and `/stats`. */
export async function httpMonitor(context: MonitorContext, settings: Required<HttpOptions>): Promise<BuiltInMonitor> {
  const live = new Live(context);
  const handler = makeHandler(context, live, settings.basePath);
  const server = settings.listen ? await listen(handler, settings) : undefined;
  server?.on('error', (error) =>
    context.log.error({ event: 'monitorFailed', monitor: 'http' }, `http: ${describe(error)}`),
  );
  return {
    url: server && urlOf(server, settings.basePath),
    handler,
    onAdd: (service) => live.add(service),
    onRemove: (service) => live.remove(service),
    onTick: (stalledMs) => live.tick(stalledMs),
    onEvent: (event, service) => live.note(event, service),
    async close() {
      if (server === undefined) return;
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
