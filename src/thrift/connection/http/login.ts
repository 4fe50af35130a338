import { loginDeadline } from '../../../auth/deadline.js';
import { initiate } from '../../../auth/kerberos/initiate.js';
import { guardFor, type LoginGuard } from '../../../auth/login-guard.js';
import type { Auth, KerberosAuth } from '../../../auth/options.js';
import type { Cookies } from './cookies.js';
import { isUnauthorized } from './statuses.js';

/** A refusal comes quickly. A first call that takes longer has likely got past the login, and others need not wait. */
const VERDICT_MS = 1000;

/** Sends the request with this Authorization header. Rejects unless the status is a success. */
export type Post<Response> = (authorization: string | undefined) => Promise<Response>;

/** Proves, with each request of one connection, who we are. */
export interface HttpLogin {
  /** What to look at if the server refuses. */
  readonly advice: string;
  send<Response>(post: Post<Response>): Promise<Response>;
}

function basic(authorization: string, guard: LoginGuard): HttpLogin {
  return {
    advice: 'check auth.username and auth.password',
    send: (post) => guard.attempt(() => post(authorization), isUnauthorized, VERDICT_MS),
  };
}

/** A Negotiate token works once. Most servers answer it with a cookie, which then stands in for it until it expires. */
async function negotiate(auth: KerberosAuth, host: string, timeoutMs: number, cookies: Cookies): Promise<HttpLogin> {
  let advice = '';
  const newToken = async (): Promise<string> => {
    const context = await initiate(auth, { service: 'HTTP', host }, loginDeadline(timeoutMs));
    context.dispose();
    advice = context.advice;
    return `Negotiate ${context.firstToken.toString('base64')}`;
  };
  // Got now, so that a missing ticket fails the connect.
  let unused: string | undefined = await newToken();
  /** Unknown until cookies have been tried alone. A balancer's are no login. */
  let cookiesSuffice: boolean | undefined;
  return {
    advice,
    async send(post) {
      const token = unused;
      unused = undefined;
      if (token !== undefined || (cookies.header !== '' && cookiesSuffice !== false)) {
        try {
          const response = await post(token);
          if (token === undefined) cookiesSuffice = true;
          return response;
        } catch (error) {
          // The token or the cookie may only be too old, and a 401 means that the call did not run.
          if (!isUnauthorized(error)) throw error;
          if (token === undefined) cookiesSuffice ??= false;
        }
      }
      return post(await newToken());
    },
  };
}

export async function httpLogin(
  auth: Auth | undefined,
  { node, host, timeoutMs }: { node: string; host: string; timeoutMs: number },
  cookies: Cookies,
): Promise<HttpLogin> {
  switch (auth?.type) {
    case undefined:
      return { advice: 'set the auth option', send: (post) => post(undefined) };
    case 'bearer':
      return { advice: 'check auth.token, which may have expired', send: (post) => post(`Bearer ${auth.token}`) };
    case 'plain':
      return basic(
        `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString('base64')}`,
        guardFor(auth, node),
      );
    case 'kerberos':
      return negotiate(auth, host, timeoutMs, cookies);
  }
}
