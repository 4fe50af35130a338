// The options that choose a transport and a login, and which of them go together.
import { type Auth, BEARER_OPTIONS, KERBEROS_OPTIONS, PLAIN_OPTIONS } from '../../auth/options.js';
import type { Table } from '../../base/spec.js';
import { quote } from '../../base/text.js';

type Siblings = Readonly<Record<string, unknown>>;

const NEEDS_HTTP = "needs transport: 'http'";
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t -~\xa0-\xff]*$/;
/** They say where a request ends and what becomes of its socket. */
const OUR_HEADERS = ['connection', 'content-length', 'expect', 'transfer-encoding', 'upgrade'];

function authConflict(auth: Auth, { transport, tls }: Siblings): string | undefined {
  const isHttp = transport === 'http';
  switch (auth.type) {
    case 'bearer':
      if (!isHttp) return `a bearer token ${NEEDS_HTTP}`;
      return /^[!-~]+$/.test(auth.token) ? undefined : 'token must be the token alone, with no space or line break';
    case 'plain':
      if (`${auth.username}${auth.password}`.includes('\0')) return 'username and password must not hold a NUL';
      return isHttp && auth.username.includes(':') ? 'username must not hold a colon over HTTP' : undefined;
    case 'kerberos':
      if (isHttp) return auth.protection === 'auth' || tls ? undefined : 'over HTTP only tls can give that protection';
      return auth.service ? undefined : "service is required: the first part of the server's principal, such as hive";
  }
}

function headersConflict(headers: Record<string, string>, { transport, auth }: Siblings): string | undefined {
  if (transport !== 'http') return NEEDS_HTTP;
  for (const [name, value] of Object.entries(headers)) {
    // A name that is none is not shown: it may be a whole header, secret and all.
    if (!HEADER_NAME.test(name)) return 'has a name that is not valid in HTTP';
    if (!HEADER_VALUE.test(value)) return `the value of ${quote(name)} must be one line of Latin-1 text`;
    if (OUR_HEADERS.includes(name.toLowerCase())) return `${quote(name)} cannot be set`;
    if (auth !== undefined && name.toLowerCase() === 'authorization') return `${quote(name)} is set by auth`;
  }
  return undefined;
}

function pathConflict(path: string, { transport }: Siblings): string | undefined {
  if (transport !== 'http') return NEEDS_HTTP;
  return /^\/[!-~]*$/.test(path) ? undefined : 'must begin with /, and be percent-encoded';
}

function transportConflict(transport: string, { pool }: Siblings): string | undefined {
  const isPipelined = transport === 'http' && (pool as { concurrency: number }).concurrency > 1;
  return isPipelined ? 'http carries one call at a time; raise pool.max, not pool.concurrency' : undefined;
}

export const TRANSPORT_OPTIONS: Table = {
  transport: {
    kind: 'choice',
    choices: ['framed', 'buffered', 'http'],
    default: 'framed',
    conflict: transportConflict,
    help: "The server's transport",
  },
  path: { kind: 'string', conflict: pathConflict, help: 'Over HTTP: where calls are posted; by default, /' },
  headers: {
    kind: 'map',
    keys: { kind: 'string', help: "A header's name" },
    values: { kind: 'string', help: "The header's value" },
    conflict: headersConflict,
    help: 'Over HTTP: sent with every call',
  },
  auth: {
    kind: 'variant',
    variants: { plain: PLAIN_OPTIONS, kerberos: KERBEROS_OPTIONS, bearer: BEARER_OPTIONS },
    conflict: authConflict,
    help: 'How to log in: by SASL on a socket, and by a header over HTTP',
  },
};
