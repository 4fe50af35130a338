import type { Table } from '../base/spec.js';

/** What SASL does for the messages after a login, weakest first: nothing, signing, encryption. */
export const PROTECTIONS = ['auth', 'auth-int', 'auth-conf'] as const;
export type Protection = (typeof PROTECTIONS)[number];

/** SASL PLAIN on a socket, and Basic over HTTP. Only `tls` hides the password. */
export interface PlainAuth {
  type: 'plain';
  username: string;
  password: string;
}

/** For HTTP only. */
export interface BearerAuth {
  type: 'bearer';
  token: string;
}

/** SASL GSSAPI on a socket, and Negotiate over HTTP. It needs the package `koffi` and MIT Kerberos. */
export interface KerberosAuth {
  type: 'kerberos';
  /** Who we are. Default: the keytab's first principal, or the owner of the process's ticket cache. */
  principal?: string;
  /** With a keytab, tickets renew by themselves. Default: the process's ticket cache. */
  keytabFile?: string;
  /** The first part of the server's principal. Default `kudu` for Kudu and `HTTP` over HTTP; otherwise required. */
  service?: string;
  /** Its second part, with `@REALM` if krb5.conf does not map the host to one. Default: the node's host. */
  host?: string;
  /** The least that we accept; the strongest on offer is used. Default `auth`. */
  protection?: Protection;
}

export type Auth = PlainAuth | BearerAuth | KerberosAuth;

export const PLAIN_OPTIONS: Table = {
  username: { kind: 'string', required: true, help: 'The name to log in with' },
  password: { kind: 'string', required: true, help: "That user's password" },
};

export const BEARER_OPTIONS: Table = {
  token: { kind: 'string', required: true, help: 'The bearer token' },
};

export const KERBEROS_OPTIONS: Table = {
  principal: { kind: 'string', help: "Who we are; by default, the keytab's first principal or the ticket cache's" },
  keytabFile: { kind: 'path', help: "The principal's keys; by default, the process's ticket cache is used" },
  service: { kind: 'string', help: "The first part of the server's principal" },
  host: { kind: 'string', help: "The second part of the server's principal; by default, the node's host" },
  protection: { kind: 'choice', choices: PROTECTIONS, default: 'auth', help: 'The least protection to accept' },
};
