import { MillpondError } from '../../base/errors.js';
import { later } from '../../base/time.js';
import type { KerberosAuth } from '../options.js';
import type { SecurityContext } from './context.js';

/** We give up just before the pool does, whose own time-out would not mention the KDC. */
const SHARE_OF_DEADLINE = 0.95;

/** The server's name where `auth` gives none, and the deadline of the connect. */
export interface Target {
  readonly service: string;
  readonly host: string;
  readonly timeoutMs: number;
}

/** Gets a ticket for a server, and begins a context with it. The Kerberos code is loaded only now. */
export async function initiate(auth: KerberosAuth, target: Target): Promise<SecurityContext> {
  const { service = target.service, host = target.host } = auth;
  const control = new AbortController();
  return new Promise((resolve, reject) => {
    const timer = later(target.timeoutMs * SHARE_OF_DEADLINE, () => {
      const message = `no Kerberos ticket for ${service}/${host} in time: the KDC does not answer; check the kdc lines of krb5.conf`;
      control.abort();
      reject(new MillpondError('CONNECT_FAILED', message));
    });
    import('./tickets.js')
      .then(({ tickets }) => tickets().initiate(auth, service, host, control.signal))
      .then((context) => (control.signal.aborted ? context.dispose() : resolve(context)), reject)
      .finally(() => clearTimeout(timer));
  });
}
