import type { IncomingMessage } from 'node:http';
import { STATUS_CODES } from 'node:http';
import { hasCode, MillpondError } from '../../../base/errors.js';
import { quote } from '../../../base/text.js';

/** A query may hold a secret. */
const withoutSecrets = (url: string): string => url.replace(/[?#;].*/s, '').replace(/\/\/[^/]*@/, '//');

export function isUnauthorized(error: unknown): error is MillpondError {
  return hasCode(error, 'AUTH_FAILED') && error.serverCode === 401;
}

/** The error for a response that is no success. Its body is never shown, since error pages quote requests. */
export function statusError({ statusCode = 0, headers }: IncomingMessage, node: string, advice: string): MillpondError {
  const answered = `${node} answered HTTP ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trimEnd();
  const details = { serverCode: statusCode };
  if (statusCode === 401 || statusCode === 403 || statusCode === 407) {
    const scheme = /^[\w-]{1,20}\b/.exec(headers['www-authenticate'] ?? '');
    const message = `${answered}${scheme ? `, and asks for ${scheme[0]}` : ''}; ${advice}`;
    return new MillpondError('AUTH_FAILED', message, { ...details, permanent: true });
  }
  if (statusCode < 400) {
    const to = headers.location === undefined ? '' : ` to ${quote(withoutSecrets(headers.location))}`;
    const message = `${answered}, a redirect${to}, which is not followed; check nodes, path, tls and auth`;
    return new MillpondError('SERVER_ERROR', message, { ...details, mayHaveRun: statusCode === 303 });
  }
  // A gateway has lost its server, perhaps in the middle of the call. With 408 the request never arrived whole.
  if (statusCode === 408 || (statusCode >= 502 && statusCode <= 504)) {
    return new MillpondError('CONNECTION_LOST', answered, { ...details, mayHaveRun: statusCode !== 408 });
  }
  const hint = statusCode === 404 || statusCode === 405 ? '; check path' : '';
  return new MillpondError('SERVER_ERROR', `${answered}${hint}`, { ...details, mayHaveRun: statusCode >= 500 });
}
