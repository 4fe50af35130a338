import { messageOf } from '../base/errors.js';
import { codeOf } from './words.js';

const HINTS: readonly (readonly [RegExp, string])[] = [
  [/AUTH_FAILED/, 'The server refused the login: check the credentials, and the variables that they come from.'],
  [/ECONNREFUSED/, 'Nothing listens there: check that the server is running, and the port.'],
  [/ENOTFOUND|EAI_AGAIN/, 'The host name does not resolve: check its spelling, and DNS.'],
  [/EHOSTUNREACH|ENETUNREACH/, 'There is no route to that host: check the address and the network.'],
  [/ENOENT/, 'A file is missing: check the path of the socket, or of the TLS files.'],
  [/EACCES|EPERM/, 'Permission was denied: check who may use the socket, or read the TLS files.'],
  [/EMFILE|ENFILE/, 'The process is out of file descriptors: raise its limit, or lower max.'],
  [/ALTNAME/, 'The certificate is for another name: connect by that name, or set tls.servername.'],
  [/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/, "The certificate is out of date: renew it, or check this machine's clock."],
  [/SELF_SIGNED|UNABLE_TO_(GET|VERIFY)/, "The certificate is not trusted: name its authority's file in tls.caFile."],
  [
    /ERR_SSL|ERR_OSSL|EPROTO\b|secure TLS/,
    'The TLS handshake failed: check that the port speaks TLS, and the tls settings.',
  ],
  [/ETIMEDOUT|did not finish within/, 'No answer came: look for a firewall, a wrong host, or a frozen server.'],
  [/PROTOCOL_ERROR/, 'Something else answers there: check the port, the type of service, and whether it needs TLS.'],
  [
    /ECONNRESET|EPIPE|CONNECTION_LOST/,
    'The server hung up: check its log, its limit on connections, and whether it needs TLS.',
  ],
];

/** The codes and messages of an error and its causes. */
function clues(error: unknown, depth = 0): string {
  if (error === undefined || error === null || depth > 4) return '';
  const { cause, errors } = error as Partial<AggregateError>;
  const inner = [cause, ...(Array.isArray(errors) ? errors : [])].map((part) => clues(part, depth + 1));
  return [codeOf(error), messageOf(error), ...inner].join(' ');
}

/** What to look at when a connect fails like this. */
export function connectHint(error: unknown): string {
  const text = clues(error);
  return HINTS.find(([pattern]) => pattern.test(text))?.[1] ?? "Check the address, the settings and the server's log.";
}
