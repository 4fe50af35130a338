import { MillpondError } from '../base/errors.js';

/** Signs or encrypts messages. Tokens are numbered, so each side must unwrap them in the order of wrapping. */
export interface SecurityLayer {
  /** The longest message whose token the server takes. */
  readonly maxMessageBytes: number;
  wrap(message: Uint8Array): Buffer;
  /** Throws if the token was changed, repeated or reordered. */
  unwrap(token: Uint8Array): Buffer;
}

/** The client's side of one SASL login. The protocol around it only carries its messages. */
export interface Mechanism {
  readonly name: string;
  readonly initialResponse: Buffer;
  /** It has no more to say. A server that reports success sooner has not proved who it is. */
  readonly complete: boolean;
  /** Once it is complete: the layer that was agreed on, if any. */
  readonly layer?: SecurityLayer | undefined;
  /** What to look at if the server refuses it. */
  readonly advice: string;
  respond(challenge: Buffer): Buffer;
  /** Frees it, and its layer. */
  dispose(): void;
}

/** A login that would fail the same way again. */
export function authFailed(message: string, cause?: unknown): MillpondError {
  return new MillpondError('AUTH_FAILED', message, { cause, permanent: true });
}
