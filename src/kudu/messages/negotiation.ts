// The steps that begin a connection (rpc_header.proto). Each is a NegotiatePB, and so is its reply.
import { type Reply, requestFrame } from '../wire/frames.js';
import { badReply, type Message, NO_BYTES, type MessageWriter } from '../wire/protobuf.js';
import { rpcRefusal } from './refusals.js';

export const FEATURES = { applicationFlags: 1, tls: 2, tlsOnlyToAuthenticate: 3 } as const;

const Negotiate = {
  features: 1,
  step: 2,
  saslMessage: 3,
  mechanisms: 4,
  tlsFlight: 5,
  bindings: 6,
  authenticationTypes: 7,
  token: 8,
  nonce: 9,
} as const;
const SaslMechanism = { name: 2 } as const;
const AuthenticationType = { sasl: 1, token: 2 } as const;
const ConnectionContext = { nonce: 3 } as const;

const NEGOTIATION_ID = -33;
const CONTEXT_ID = -3;
const STEPS = { saslSuccess: 0, negotiate: 1, saslInitiate: 2, saslChallenge: 3, saslResponse: 4, tls: 5, token: 6 };

/** One round of a negotiation. */
export interface Step<Result> {
  readonly bytes: Uint8Array;
  readonly read: (reply: Reply, node: string) => Result;
}

function step<Result>(
  sent: number,
  expected: readonly number[],
  write: (out: MessageWriter) => unknown,
  read: (body: Message) => Result,
): Step<Result> {
  return {
    bytes: requestFrame(NEGOTIATION_ID, { write: (out) => write(out.number(Negotiate.step, sent)) }),
    read({ isError, callId, body }, node) {
      if (isError) throw rpcRefusal(body, node);
      if (callId !== NEGOTIATION_ID || !expected.includes(body.number(Negotiate.step)))
        throw badReply('is not the next step of negotiation');
      return read(body);
    },
  };
}

/** What the server supports, and how it wants us to log in. */
export interface Terms {
  readonly features: number[];
  readonly mechanisms: string[];
  readonly wantsToken: boolean;
}

/** The first bytes of a connection: the protocol's name and version, then what we support. */
export function offer(features: readonly number[], mechanism: string, hasToken: boolean): Step<Terms> {
  const { bytes, read } = step(
    STEPS.negotiate,
    [STEPS.negotiate],
    (out) => {
      for (const feature of features) out.number(Negotiate.features, feature);
      out.open(Negotiate.mechanisms).text(SaslMechanism.name, mechanism).join();
      out.open(Negotiate.authenticationTypes).blob(AuthenticationType.sasl, NO_BYTES).join();
      if (hasToken) out.open(Negotiate.authenticationTypes).blob(AuthenticationType.token, NO_BYTES).join();
    },
    (body) => ({
      features: body.numbers(Negotiate.features),
      mechanisms: body.messages(Negotiate.mechanisms).map((offered) => offered.text(SaslMechanism.name)),
      wantsToken: body.message(Negotiate.authenticationTypes)?.blob(AuthenticationType.token) !== undefined,
    }),
  );
  return { bytes: Buffer.concat([Buffer.from('hrpc\x09\0\0'), bytes]), read };
}

export function tlsFlight(flight: Uint8Array): Step<Buffer | undefined> {
  return step(
    STEPS.tls,
    [STEPS.tls],
    (out) => out.blob(Negotiate.tlsFlight, flight),
    (body) => body.blob(Negotiate.tlsFlight),
  );
}

/** A challenge, or success. After Kerberos, success brings the bindings and a nonce. */
export interface SaslReply {
  readonly challenge: Buffer | undefined;
  readonly bindings: Buffer | undefined;
  readonly nonce: Buffer | undefined;
}

/** The first message of a login names its mechanism. */
export function sasl(message: Uint8Array, mechanism?: string): Step<SaslReply> {
  return step(
    mechanism === undefined ? STEPS.saslResponse : STEPS.saslInitiate,
    [STEPS.saslChallenge, STEPS.saslSuccess],
    (out) => {
      out.blob(Negotiate.saslMessage, message);
      if (mechanism !== undefined) out.open(Negotiate.mechanisms).text(SaslMechanism.name, mechanism).join();
    },
    (body) => ({
      challenge:
        body.number(Negotiate.step) === STEPS.saslChallenge
          ? (body.blob(Negotiate.saslMessage) ?? NO_BYTES)
          : undefined,
      bindings: body.blob(Negotiate.bindings),
      nonce: body.blob(Negotiate.nonce),
    }),
  );
}

export function tokenExchange(signedToken: Uint8Array): Step<void> {
  return step(
    STEPS.token,
    [STEPS.token],
    (out) => out.blob(Negotiate.token, signedToken),
    () => {},
  );
}

/** Ends the negotiation. It gets no reply. */
export function connectionContext(wrappedNonce: Uint8Array | undefined): Uint8Array {
  return requestFrame(CONTEXT_ID, { write: (out) => void out.blob(ConnectionContext.nonce, wrappedNonce) });
}
