import { MillpondError } from './errors.js';
import { quote } from './text.js';

export type Endpoint = { host: string; port: number } | { path: string };

export interface AddressRules {
  defaultPort?: number;
  /** Also accept a unix socket, as `unix:PATH` or an absolute path. */
  unix?: boolean;
  /** Accept any name, because the user's own `create` reads it. */
  opaque?: boolean;
}

const HOST_AND_PORT = /^(?:\[([\da-f:.]+(?:%[\w.-]+)?)\]|([\p{L}\p{N}_.-]+))(?::(\d+))?$/iu;

function invalid(message: string): MillpondError {
  return new MillpondError('INVALID_OPTION', message);
}

export function parseAddress(text: string, { defaultPort, unix }: AddressRules = { unix: true }): Endpoint {
  if (unix && /^(unix:(?!\d+$)|\/)./.test(text)) return { path: text.replace(/^unix:(\/\/(?=\/))?/, '') };
  const match = HOST_AND_PORT.exec(text);
  if (match === null) throw invalid(`${quote(text)} is not host:port or [v6]:port`);
  const port = match[3] === undefined ? defaultPort : Number(match[3]);
  if (port === undefined) throw invalid(`${quote(text)} needs a port, as in host:9090`);
  if (port < 1 || port > 65_535) throw invalid(`the port of ${quote(text)} must be from 1 to 65535`);
  return { host: (match[1] ?? match[2]) as string, port };
}

export function formatAddress(endpoint: Endpoint): string {
  if ('path' in endpoint) return `unix:${endpoint.path}`;
  return endpoint.host.includes(':') ? `[${endpoint.host}]:${endpoint.port}` : `${endpoint.host}:${endpoint.port}`;
}

/** The one spelling of an address that names its node everywhere. */
export function normalAddress(text: string, rules: AddressRules): string {
  // Addresses appear in logs and metric labels, so this message must not show it either.
  if (/:[^/]*@/.test(text)) throw invalid('an address must not hold a user name or password');
  return rules.opaque ? text.trim() : formatAddress(parseAddress(text.trim(), rules));
}
