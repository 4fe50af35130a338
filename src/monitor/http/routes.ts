import type { IncomingMessage, ServerResponse } from 'node:http';
import { unescape } from 'node:querystring';
import { guarded } from '../../base/events.js';
import type { MonitorContext } from '../context.js';
import { CONTENT_TYPE, exposition } from '../metrics/exposition.js';
import type { Monitoring } from '../types.js';
import { describe, foldName } from '../words.js';
import type { Live } from './live.js';

/** More than any screen shows at once, and few enough that one request cannot hold up the process. */
const MOST_WHOLE_SERIES = 100;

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
export function makeHandler(context: MonitorContext, live: Live, basePath: string): Monitoring['handler'] {
  const prefix = basePath.replace(/\/+$/, '');

  const routes: Record<string, Route> = {
    '': async () => {
      const { html, policy } = await import('virtual:live-page');
      return {
        status: 200,
        type: 'text/html; charset=utf-8',
        body: html,
        headers: { 'content-security-policy': policy },
      };
    },
    '/live': (query) => {
      const whole = new Set(query.get('whole')?.match(/\d+/g)?.slice(0, MOST_WHOLE_SERIES).map(Number));
      return json(200, live.report(Math.trunc(Number(query.get('from'))) || 0, whole));
    },
    '/stats': () =>
      json(
        200,
        context.services.map((service) => service.snapshot()),
      ),
    '/metrics': () => ({ status: 200, type: CONTENT_TYPE, body: exposition(context.services) }),
    '/health': () => {
      const health = context.health();
      return json(health.healthy ? 200 : 503, health);
    },
  };

  function healthOfOne(name: string): Reply {
    const { services } = context;
    const found =
      services.find((known) => known.name === name) ??
      services.find((known) => foldName(known.name) === foldName(name));
    if (found === undefined)
      return json(404, { error: 'no such service', services: services.map((known) => known.name) });
    const service = found.health();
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
    const reply = answer(request, route, query).catch((error) => json(500, { error: describe(error) }));
    // In a user's server, other code may have ended the response meanwhile.
    void guarded(async () => send(response, await reply));
  };
}
