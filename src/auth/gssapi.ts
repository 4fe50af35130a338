import type { SecurityContext } from './kerberos/context.js';
import { authFailed, type Mechanism, type SecurityLayer } from './mechanism.js';
import { PROTECTIONS, type Protection } from './options.js';

const NOTHING = Buffer.alloc(0);
/** The most that three bytes can state. Replies have a bound of their own. */
const OUR_LARGEST_TOKEN = 0xffffff;

const bitOf = (protection: Protection): number => 1 << PROTECTIONS.indexOf(protection);

/** SASL GSSAPI (RFC 4752): Kerberos proves each side to the other, and then they agree on a security layer. */
export class Gssapi implements Mechanism {
  readonly name = 'GSSAPI';
  readonly initialResponse: Buffer;
  readonly advice: string;
  complete = false;
  layer: SecurityLayer | undefined;
  readonly #context: SecurityContext;
  readonly #least: Protection;

  constructor(context: SecurityContext, least: Protection = 'auth') {
    this.#context = context;
    this.#least = least;
    this.initialResponse = context.firstToken;
    this.advice = context.advice;
  }

  respond(challenge: Buffer): Buffer {
    if (this.complete) throw authFailed('the server sent a challenge after the last step of SASL GSSAPI');
    if (this.#context.established) return this.#chooseLayer(challenge);
    this.#context.establish(challenge);
    return NOTHING;
  }

  dispose(): void {
    this.#context.dispose();
  }

  /** The offer and the choice are each a byte of layers, then the sender's largest token in three bytes. */
  #chooseLayer(challenge: Buffer): Buffer {
    const context = this.#context;
    const offer = context.unwrap(challenge, false);
    if (offer.length !== 4) throw authFailed("the server's offer of protection is malformed");
    const chosen = PROTECTIONS.findLast((protection) => offer.readUInt8() & bitOf(protection));
    if (chosen === undefined || bitOf(chosen) < bitOf(this.#least)) {
      const cure = "raise the server's quality of protection (qop), or lower auth.protection";
      throw authFailed(`the server offers at most ${chosen ?? 'nothing'}, and ${this.#least} is required; ${cure}`);
    }
    const choice = Buffer.from([bitOf(chosen), 0, 0, 0]);
    if (chosen !== 'auth') {
      choice.writeUIntBE(OUR_LARGEST_TOKEN, 1, 3);
      this.layer = context.layer(chosen === 'auth-conf', offer.readUIntBE(1, 3));
    }
    this.complete = true;
    return context.wrap(choice, false);
  }
}
