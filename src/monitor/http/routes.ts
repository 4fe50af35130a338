import type { IncomingMessage, ServerResponse } from 'node:http';
import { unescape } from 'node:querystring';
import type { Registry } from 'prom-client';
import { serviceHealth } from '../health.js';
import type { Scene } from '../scene.js';
import type { Monitoring } from '../types.js';
import { describe, foldName } from '../words.js';
import type { buildPage } from './document.js';
import type { Live } from './live.js';

export interface Reply {
  status: number;
  type: string;
  body: string;
  headers?: Record<string, string>;
}

type Route = (query: URLSearchParams) => Reply | Promise<Reply>;

export function json(status: number, value: unknown): Reply {
  return { status, type: 'application/json; charset=utf-8', body: JSON.stringify(value) };
}

export function send(response: ServerResponse, { status, type, body, headers }: Reply): void {
  if (response.headersSent) return;
  response.writeHead(status, {
    'content-type': type,
    'content-length': Buffer.byteLength(body),
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    ...headers,
  });
  response.end(body);
}

/** Answers the HTTP monitor's paths under `basePath`. */
export function makeHandler(scene: Scene, live: Live, registry: Registry, basePath: string): Monitoring['handler'] {
  const prefix = basePath.replace(/\/+$/, '');
  let page: ReturnType<typeof buildPage> | undefined;

  const routes: Record<string, Route> = {
    '': async () => {
      // Loaded late, since it finds its files by `import.meta`, which Jest's CommonJS mode cannot parse.
      const { html, policy } = await (page ??= import('./document.js').then((module) => module.buildPage()));
      return {
        status: 200,
        type: 'text/html; charset=utf-8',
        body: html,
        headers: { 'content-security-policy': policy },
      };
    },
    '/live': (query) => json(200, live.report(query.get('history') ?? '')),
    '/stats': () =>
      json(
        200,
        scene.sources.map(({ pool }) => pool.stats()),
      ),
    '/metrics': async () => ({ status: 200, type: registry.contentType, body: await registry.metrics() }),
    '/health': () => {
      const health = scene.health();
      return json(health.healthy ? 200 : 503, health);
    },
  };

  function healthOfOne(name: string): Reply {
    const { sources, phase } = scene;
    const source =
      sources.find((known) => known.name === name) ?? sources.find((known) => foldName(known.name) === foldName(name));
    if (source === undefined)
      return json(404, { error: 'no such service', services: sources.map((known) => known.name) });
    const service = serviceHealth(source, phase);
    return json(service.healthy ? 200 : 503, service);
  }

  function find(fullPath: string): Route | undefined {
    if (!fullPath.startsWith(prefix)) return undefined;
    const path = fullPath.slice(prefix.length).replace(/\/$/, '');
    if (Object.hasOwn(routes, path)) return routes[path];
    return path.startsWith('/health/') ? () => healthOfOne(unescape(path.slice('/health/'.length))) : undefined;
  }

  async function answer({ method }: IncomingMessage, route: Route, query: string): Promise<Reply> {
    if (method === 'GET' || method === 'HEAD') return route(new URLSearchParams(query));
    return { ...json(405, { error: 'the monitor is read-only' }), headers: { allow: 'GET, HEAD' } };
  }

  return (request, response, next) => {
    const [path = '', query = ''] = (request.url ?? '').split('?', 2);
    const route = find(path);
    if (route === undefined) return next ? next() : send(response, json(404, { error: 'not found' }));
    void answer(request, route, query)
      .catch((error) => json(500, { error: describe(error) }))
      .then((reply) => send(response, reply));
  };
}
