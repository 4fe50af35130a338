import { X509Certificate } from 'node:crypto';
import { masterRpc, type Rpc } from './rpc.js';

const ConnectToMasterResponse = { caCertificates: 3, token: 4 } as const;
const SignedToken = { data: 1 } as const;
const TokenData = { expirySeconds: 1 } as const;

/** Logs in to any server of the cluster in place of Kerberos. */
export interface Token {
  readonly signed: Buffer;
  /** The cluster's CAs, as PEM. Whoever sees the token can use it, so only a server that they vouch for may. */
  readonly ca: string[];
  /** In Unix milliseconds, by the master's clock. */
  readonly expiresAt: number;
}

/** Only the leading master issues one, and only to a connection that logged in without one. */
export function requestToken(): Rpc<Token | undefined> {
  return masterRpc(
    'ConnectToMaster',
    () => {},
    (body) => {
      const signed = body.copy(ConnectToMasterResponse.token);
      const ca = body.blobs(ConnectToMasterResponse.caCertificates).map((der) => new X509Certificate(der).toString());
      const data = body.message(ConnectToMasterResponse.token)?.message(SignedToken.data);
      const expiresAt = (data?.number(TokenData.expirySeconds) ?? 0) * 1000;
      return signed === undefined || ca.length === 0 ? undefined : { signed, ca, expiresAt };
    },
  );
}
