import { authFailed, type SecurityLayer } from '../mechanism.js';
import { type FunctionName, type Handle, input, type Library, type Output } from './library.js';

/** Mutual authentication, detection of replays and reordering, encryption and signing. */
const FLAGS = 2 | 4 | 8 | 16 | 32;

/** What Kerberos keeps for one connection. Its memory is the library's, so it must be disposed of. */
export class SecurityContext {
  /** Holds our ticket. A server takes it only once. */
  firstToken: Buffer = Buffer.alloc(0);
  /** The server has proved who it is. */
  established = false;
  /** What to look at if the server refuses the ticket. */
  readonly advice: string;
  readonly #library: Library;
  readonly #handle: Handle = [null];
  readonly #target: Handle;

  /** `server` is `service/host`, and `target` its imported name, which the context now owns. */
  constructor(library: Library, server: string, target: Handle) {
    this.#library = library;
    this.#target = target;
    this.advice = `check that the server runs as ${server} (auth.service, auth.host), that its keytab is current, and that its clock is within five minutes of ours`;
  }

  /** The arguments of `init_sec_context`, for either of its two steps. */
  stepArguments(credentials: bigint | null, token: Buffer | undefined, output: Output): unknown[] {
    const [target, received] = [this.#target[0], token === undefined ? null : input(token)];
    return [credentials, this.#handle, target, null, FLAGS, 0, null, received, null, output, null, null];
  }

  /** Takes the server's answer to the first token. This step needs no KDC. */
  establish(token: Buffer): void {
    const output: Output = {};
    const status = this.#library.call('init_sec_context', ...this.stepArguments(null, token, output));
    this.#library.take(output);
    if (status.major !== 0) {
      throw authFailed(`the server did not prove who it is (${this.#library.describe(status)}); ${this.advice}`);
    }
    this.established = true;
  }

  wrap(message: Uint8Array, encrypt: boolean): Buffer {
    const token: Output = {};
    this.#call('wrap', Number(encrypt), 0, input(message), null, token);
    return this.#library.take(token);
  }

  unwrap(token: Uint8Array, mustBeEncrypted: boolean): Buffer {
    const output: Output = {};
    const encrypted = [0];
    const status = this.#library.call('unwrap', this.#handle[0], input(token), output, encrypted, null);
    const message = this.#library.take(output);
    // A token that is repeated or out of order is unwrapped all the same, with a status that is only a remark.
    if (status.major !== 0) throw new Error(`its Kerberos seal is not valid: ${this.#library.describe(status)}`);
    if (mustBeEncrypted && encrypted[0] === 0) throw new Error('it is not encrypted, as auth-conf requires');
    return message;
  }

  layer(encrypt: boolean, largestToken: number): SecurityLayer {
    const limit: [number] = [0];
    this.#call('wrap_size_limit', Number(encrypt), 0, largestToken, limit);
    if (limit[0] === 0) throw authFailed(`the server takes tokens of ${largestToken} bytes, which hold nothing`);
    return {
      maxMessageBytes: limit[0],
      wrap: (message) => this.wrap(message, encrypt),
      unwrap: (token) => this.unwrap(token, encrypt),
    };
  }

  /** The handles are then null, which the library refuses: a later call fails, and cannot crash. */
  dispose(): void {
    this.#library.call('delete_sec_context', this.#handle, null);
    this.#library.call('release_name', this.#target);
  }

  #call(name: FunctionName, ...args: unknown[]): void {
    const status = this.#library.call(name, this.#handle[0], ...args);
    if (status.major !== 0) throw new Error(`gss_${name} failed: ${this.#library.describe(status)}`);
  }
}
