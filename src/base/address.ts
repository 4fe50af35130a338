import { MillpondError } from './errors.js';

export type Endpoint = { host: string; port: number } | { path: string };

export interface AddressRules {
  defaultPort?: number;
  /** Also accept a unix socket, as `unix:PATH` or an absolute path. */
  unix?: boolean;
  /** Accept any name, because the user's own `create` reads it. */
  opaque?: boolean;
  /** Also accept `dns+NAME:PORT` and `dnssrv+NAME`, which stand for many nodes. */
  dns?: boolean;
}

/** What a `dns+` node looks up, or without a port, a `dnssrv+` one. */
export interface DnsQuery {
  name: string;
  port?: number;
}

const HOST_AND_PORT = /^(?:\[([\da-f:.]+(?:%[\w.-]+)?)\]|([\p{L}\p{N}_.-]+))(?::(\d+))?$/iu;

const LONGEST_ADDRESS = 1024;
/** Before the host, or as a parameter of a URL or a connection string. */
const CREDENTIALS = /:[^/]*@|:\/\/[^/]*:.*@|(password|passwd|pwd|secret|token)\s*=/i;

function invalid(message: string): MillpondError {
  return new MillpondError('INVALID_OPTION', message);
}

/** Its errors do not show the text, since what is no address may be a secret. */
export function parseAddress(text: string, { defaultPort, unix }: AddressRules = { unix: true }): Endpoint {
  if (unix && /^(unix:(?!\d+$)|\/)./.test(text)) return { path: text.replace(/^unix:(\/\/(?=\/))?/, '') };
  const match = HOST_AND_PORT.exec(text);
  if (match === null) throw invalid(`is not host:port or [v6]:port`);
  const port = match[3] === undefined ? defaultPort : Number(match[3]);
  if (port === undefined) throw invalid(`needs a port, as in host:9090`);
  if (port < 1 || port > 65_535) throw invalid(`the port must be from 1 to 65535`);
  return { host: (match[1] ?? match[2]) as string, port };
}

/** The look-up that an address asks for, if it is a `dns+` or `dnssrv+` one. */
export function parseDnsQuery(text: string): DnsQuery | undefined {
  const [, srv, rest] = /^dns(srv)?\+(.*)/i.exec(text) ?? [];
  if (rest === undefined) return undefined;
  if (srv === undefined) {
    const { host, port } = parseAddress(rest, {}) as { host: string; port: number };
    return { name: host, port };
  }
  if (HOST_AND_PORT.exec(rest)?.[2] !== rest) throw invalid('dnssrv+ takes a name alone: its records give the ports');
  return { name: rest };
}

export function formatAddress(endpoint: Endpoint): string {
  if ('path' in endpoint) return `unix:${endpoint.path}`;
  return endpoint.host.includes(':') ? `[${endpoint.host}]:${endpoint.port}` : `${endpoint.host}:${endpoint.port}`;
}

/** The one spelling of an address that names its node everywhere. */
export function normalAddress(text: string, rules: AddressRules): string {
  // Addresses appear in logs and metric labels, so they must hold no secret.
  if (text.length > LONGEST_ADDRESS || /\n|-----BEGIN/.test(text.trim())) throw invalid('is not an address');
  if (CREDENTIALS.test(text)) throw invalid('an address must not hold a user name or password');
  const query = parseDnsQuery(text.trim());
  if (query !== undefined) {
    if (!rules.dns) throw invalid('cannot be a dns+ or dnssrv+ name here; write host:port');
    const { name, port } = query;
    return port === undefined ? `dnssrv+${name}` : `dns+${formatAddress({ host: name, port })}`;
  }
  return rules.opaque ? text.trim() : formatAddress(parseAddress(text.trim(), rules));
}
