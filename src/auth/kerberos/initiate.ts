import { byDeadline } from '../deadline.js';
import type { KerberosAuth } from '../options.js';
import type { SecurityContext } from './context.js';

/** The two parts of the server's principal, where `auth` does not give them. */
export interface ServerName {
  readonly service: string;
  readonly host: string;
}

/** Gets a ticket for a server, and begins a context with it. The Kerberos code is loaded only now. */
export function initiate(auth: KerberosAuth, server: ServerName, deadline: number): Promise<SecurityContext> {
  const { service = server.service, host = server.host } = auth;
  const silence = `no Kerberos ticket for ${service}/${host} in time: the KDC does not answer; check the kdc lines of krb5.conf`;
  return byDeadline(deadline, silence, async (signal) => {
    const { tickets } = await import('./tickets.js');
    const context = await tickets().initiate(auth, service, host, signal);
    if (signal.aborted) context.dispose();
    return context;
  });
}
