import { type Reply, requestFrame } from '../wire/frames.js';
import { badReply, type Message, type Out } from '../wire/protobuf.js';
import { rpcRefusal } from './refusals.js';

export const FEATURES = { applicationFlags: 1, tls: 2, tlsOnlyToAuthenticate: 3 } as const;

const NEGOTIATION_ID = -33;
const CONTEXT_ID = -3;
const [SASL_SUCCESS, NEGOTIATE, SASL_INITIATE, TLS_HANDSHAKE] = [0, 1, 2, 5];

/** One round of a negotiation. */
export interface Step<Result> {
  readonly bytes: Uint8Array;
  readonly read: (reply: Reply, node: string) => Result;
}

function step<Result>(
  sent: number,
  expected: number,
  write: (out: Out) => unknown,
  read: (body: Message) => Result,
): Step<Result> {
  return {
    bytes: requestFrame(NEGOTIATION_ID, { write: (out) => write(out.number(2, sent)) }),
    read({ isError, callId, body }, node) {
      if (isError) throw rpcRefusal(body, node);
      if (callId !== NEGOTIATION_ID || body.number(2) !== expected)
        throw badReply('is not the next step of negotiation');
      return read(body);
    },
  };
}

/** The first bytes of a connection: the protocol's name and version, then what we support. */
export function offer(features: readonly number[]): Step<{ features: number[]; mechanisms: string[] }> {
  const { bytes, read } = step(
    NEGOTIATE,
    NEGOTIATE,
    (out) => {
      for (const feature of features) out.number(1, feature);
      out.open(4).text(2, 'PLAIN').join().open(7).open(1).join().join();
    },
    (body) => ({ features: body.numbers(1), mechanisms: body.messages(4).map((mechanism) => mechanism.text(2)) }),
  );
  return { bytes: Buffer.concat([Buffer.from('hrpc\x09\0\0'), bytes]), read };
}

export function tlsFlight(flight: Uint8Array): Step<Buffer | undefined> {
  return step(
    TLS_HANDSHAKE,
    TLS_HANDSHAKE,
    (out) => out.blob(5, flight),
    (body) => body.blob(5),
  );
}

export function saslPlain(username: string): Step<void> {
  return step(
    SASL_INITIATE,
    SASL_SUCCESS,
    (out) => out.text(3, `\0${username}\0`).open(4).text(2, 'PLAIN').join(),
    () => {},
  );
}

/** Ends the negotiation. It gets no reply. */
export function connectionContext(): Uint8Array {
  return requestFrame(CONTEXT_ID, { write() {} });
}
