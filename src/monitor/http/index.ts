import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Registry } from 'prom-client';
import { formatAddress } from '../../base/address.js';
import { MillpondError, messageOf } from '../../base/errors.js';
import { prometheusMonitor } from '../metrics/prometheus.js';
import type { Part, Scene } from '../scene.js';
import type { HttpOptions } from '../types.js';
import { describe, log } from '../words.js';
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
    const message = `the http monitor cannot listen on ${formatAddress({ host, port })}: ${messageOf(cause)}`;
    throw new MillpondError('INVALID_OPTION', message, { cause });
  }
  onLoopback = LOOPBACK.test((server.address() as AddressInfo).address);
  return server.on('error', (error) => log(`http: ${describe(error)}`)).unref();
}

function urlOf(server: Server, basePath: string): string {
  const { address, port } = server.address() as AddressInfo;
  const host = address === '0.0.0.0' || address === '::' ? 'localhost' : address;
  return `http://${formatAddress({ host, port })}${basePath.replace(/\/*$/, '/')}`;
}

/** The live page, `/metrics`, `/health` and `/stats`. */
export async function httpMonitor(scene: Scene, settings: Required<HttpOptions>): Promise<Part> {
  const registry = new Registry();
  prometheusMonitor(scene, { registry });
  const live = new Live(scene);
  const handler = makeHandler(scene, live, registry, settings.basePath);
  const server = settings.listen ? await listen(handler, settings) : undefined;
  return {
    url: server && urlOf(server, settings.basePath),
    handler,
    onTick: (stats) => live.sample(stats),
    onEvent: (event) => live.note(event),
    async close() {
      if (server === undefined) return;
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
