// What a failure to get a ticket means, and what to do about it.
import { MillpondError } from '../../base/errors.js';
import { authFailed } from '../mechanism.js';
import type { KerberosAuth } from '../options.js';
import type { Status } from './library.js';

/** MIT's error codes count from here. The first 128 are those of RFC 4120. */
const FIRST_CODE = 0x96c73a00;
const CREDENTIALS_EXPIRED = 11 << 16;
const NO_CREDENTIALS = 7 << 16;

type Reason = 'client' | 'server' | 'key' | 'disabled' | 'expired' | 'skew' | 'realm' | 'unreachable' | 'no ticket';

const REASONS: Record<number, Reason> = {
  6: 'client',
  7: 'server',
  18: 'disabled',
  23: 'disabled',
  24: 'key',
  29: 'unreachable',
  31: 'key',
  32: 'expired',
  33: 'skew',
  37: 'skew',
  141: 'no ticket',
  148: 'skew',
  154: 'realm',
  156: 'unreachable',
  195: 'no ticket',
  220: 'unreachable',
  224: 'realm',
};

/** A call that the library failed, in its own words. */
export class GssError extends Error {
  readonly reason: Reason | undefined;

  constructor({ major, minor }: Status, message: string) {
    super(message);
    const general = major === CREDENTIALS_EXPIRED ? 'expired' : major === NO_CREDENTIALS ? 'no ticket' : undefined;
    this.reason = REASONS[minor - FIRST_CODE] ?? general;
  }
}

/** Whether an error that `explain` made has this reason. */
export function failedFor(reason: Reason, error: unknown): boolean {
  return error instanceof MillpondError && error.cause instanceof GssError && error.cause.reason === reason;
}

function cureFor(reason: Reason | undefined, { keytabFile }: KerberosAuth, server: string): string {
  switch (reason) {
    case 'no ticket':
    case 'expired':
      return keytabFile === undefined
        ? `${reason === 'expired' ? 'our ticket has expired' : 'there is no ticket'}; run kinit, or set auth.keytabFile`
        : 'the keytab has no key for auth.principal; `klist -k` lists the principals that it has';
    case 'client':
      return 'the KDC does not know our principal; check auth.principal and its realm';
    case 'server':
      return `the KDC does not know the service principal ${server}; check auth.service and auth.host`;
    case 'key':
      return "the KDC refused the keytab's key; export the keytab again if the principal's password has changed";
    case 'disabled':
      return "our principal is locked, or it or its password has expired; ask the KDC's administrator";
    case 'skew':
      return "the clocks of this machine and the KDC differ too much; set this machine's time";
    case 'unreachable':
      return 'no KDC can be reached; check the kdc lines of krb5.conf';
    default:
      return 'check krb5.conf, which KRB5_CONFIG can name';
  }
}

export function explain(cause: GssError, auth: KerberosAuth, server: string): MillpondError {
  const message = `cannot get a Kerberos ticket for ${server}: ${cureFor(cause.reason, auth, server)} (${cause.message})`;
  return cause.reason === 'unreachable'
    ? new MillpondError('CONNECT_FAILED', message, { cause })
    : authFailed(message, cause);
}
