import { MillpondError, messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { DeclaredException } from '../../driver/outcome.js';
import type { OnMessage } from '../../net/frames.js';
import type { ThriftSettings } from '../options.js';
import { BinaryReader, BinaryWriter } from '../wire/binary.js';
import { CompactReader, CompactWriter } from '../wire/compact.js';
import { CALL, EXCEPTION, ONEWAY, REPLY } from '../wire/kinds.js';
import { Mismatch, Unrepresentable } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';
import type { Method, Outcome } from './method.js';

export const FRAME_HEADER_BYTES = 4;

interface Protocol {
  readonly Reader: new () => Reader;
  readonly Writer: new () => Writer;
  /** Shared by all services. It is absent while in use, since a getter on an argument may itself make a call. */
  writer: Writer | undefined;
}

const PROTOCOLS: Record<ThriftSettings['protocol'], Protocol> = {
  binary: { Reader: BinaryReader, Writer: BinaryWriter, writer: undefined },
  compact: { Reader: CompactReader, Writer: CompactWriter, writer: undefined },
};

/** The types of TApplicationException, by number. */
const FAILURES = [
  'UNKNOWN',
  'UNKNOWN_METHOD',
  'INVALID_MESSAGE_TYPE',
  'WRONG_METHOD_NAME',
  'BAD_SEQUENCE_ID',
  'MISSING_RESULT',
  'INTERNAL_ERROR',
  'PROTOCOL_ERROR',
  'INVALID_TRANSFORM',
  'INVALID_PROTOCOL',
  'UNSUPPORTED_CLIENT_TYPE',
];

function describe(error: unknown): string {
  return error instanceof Mismatch ? error.describe() : messageOf(error);
}

/** It is read from the class, since a field may be called `name` or `constructor`. */
function typeNameOf(exception: unknown): string {
  return Object.getPrototypeOf(exception).constructor.name || 'EXCEPTION';
}

/** Turns one service's calls into bytes, and its replies into outcomes. */
export class Codec {
  readonly #protocol: Protocol;
  readonly #reader: Reader;
  readonly #maxMessageBytes: number;
  readonly #subject: string;

  constructor({ protocol, maxMessageBytes, pool }: ThriftSettings) {
    this.#protocol = PROTOCOLS[protocol];
    this.#reader = new this.#protocol.Reader();
    this.#maxMessageBytes = maxMessageBytes;
    this.#subject = `service ${quote(pool.name)}`;
  }

  /** One call as a frame, which most transports send as it is. Throws `INVALID_VALUE`, and leaves nothing behind, if an argument is wrong. */
  encode(method: Method, id: number, args: unknown[]): Buffer {
    const protocol = this.#protocol;
    const writer = protocol.writer ?? new protocol.Writer();
    protocol.writer = undefined;
    try {
      writer.extend(FRAME_HEADER_BYTES);
      writer.writeMessageBegin(method.wireName, method.oneway ? ONEWAY : CALL, id);
      method.write(writer, args);
      const length = writer.length - FRAME_HEADER_BYTES;
      if (length > this.#maxMessageBytes) {
        throw new RangeError(`${length} bytes are over maxMessageBytes (${this.#maxMessageBytes})`);
      }
      writer.view.setInt32(writer.start, length);
      return writer.finish();
    } catch (cause) {
      writer.rewind();
      writer.finish();
      const message = `${this.#subject}: bad argument to ${method.name}: ${describe(cause)}`;
      throw new MillpondError('INVALID_VALUE', message, { cause });
    } finally {
      protocol.writer = writer;
    }
  }

  newReader(): Reader {
    return new this.#protocol.Reader();
  }

  /** Gives each whole reply to `onReply`, as a reader that is past its header. */
  opening(onReply: (reader: Reader) => void): OnMessage {
    const reader = this.#reader;
    return (bytes, start, end) => {
      try {
        reader.open(bytes, start, end);
        reader.readMessageBegin();
        onReply(reader);
      } finally {
        reader.close();
      }
    };
  }

  /** A reply's result. Throws a `DeclaredException`, `SERVER_ERROR`, or a coded error if the reply cannot be read. */
  decode(method: Method, reader: Reader, node: string): unknown {
    let outcome: Outcome;
    try {
      outcome = this.#read(method, reader);
    } catch (cause) {
      const code = cause instanceof Unrepresentable ? 'INVALID_VALUE' : 'PROTOCOL_ERROR';
      const message = `${this.#subject}: bad reply from ${node} to ${method.name}: ${describe(cause)}`;
      throw new MillpondError(code, message, { cause, mayHaveRun: true });
    }
    const { kind, value } = outcome;
    if (kind === 'result') return value;
    if (kind === 'exception') throw new DeclaredException(value, typeNameOf(value));
    if (kind === 'failure')
      throw this.#serverError(method, node, FAILURES[value.type] ?? value.type, quote(messageOf(value)), value);
    const found =
      value === undefined ? 'no result of the declared type' : `an undeclared exception, with the id ${value}`;
    throw this.#serverError(method, node, 'MISSING_RESULT', `the reply holds ${found}`);
  }

  #read(method: Method, reader: Reader): Outcome {
    const { messageType } = reader;
    if (messageType !== EXCEPTION) {
      if (messageType !== REPLY) throw new Error(`it is a message of type ${messageType}, not a reply`);
      if (!reader.isNamed(method.bareName) && !reader.isNamed(method.wireName)) {
        throw new Error(`it answers ${quote(reader.name)}, not ${method.name}`);
      }
    }
    const outcome = method.read(reader);
    if (reader.remaining > 0) throw new Error(`${reader.remaining} bytes follow its end`);
    return outcome;
  }

  #serverError(method: Method, node: string, serverCode: string | number, why: string, cause?: unknown): MillpondError {
    const message = `${this.#subject}: ${method.name} failed on ${node}: ${why}`;
    return new MillpondError('SERVER_ERROR', message, {
      cause,
      serverCode,
      mayHaveRun: serverCode !== 'UNKNOWN_METHOD',
    });
  }
}
