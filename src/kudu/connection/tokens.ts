import type { KerberosAuth } from '../../auth/options.js';
import type { Token } from '../messages/token.js';

/** The token that spares new connections the KDC. It stands for one principal, so it goes when `auth` changes. */
export class TokenStore {
  #held: { readonly auth: KerberosAuth; readonly token: Token; readonly renewAt: number } | undefined;

  get(auth: KerberosAuth): Token | undefined {
    return this.#held?.auth === auth && Date.now() < this.#held.token.expiresAt ? this.#held.token : undefined;
  }

  /** There is none, or it is past half its life. */
  isDue(auth: KerberosAuth): boolean {
    return this.#held?.auth !== auth || Date.now() >= this.#held.renewAt;
  }

  set(auth: KerberosAuth, token: Token): void {
    this.#held = { auth, token, renewAt: (Date.now() + token.expiresAt) / 2 };
  }

  drop(token: Token): void {
    if (this.#held?.token === token) this.#held = undefined;
  }
}
