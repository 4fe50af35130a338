import { MillpondError, messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Call } from '../../driver/calls.js';
import type { OnMessage, Splitter } from '../../net/frames.js';
import { checkArguments, checkNested } from './arguments.js';
import type { Method } from './generated.js';
import type { ThriftSettings } from '../options.js';
import { BinaryReader, BinaryWriter } from '../wire/binary.js';
import { CompactReader, CompactWriter } from '../wire/compact.js';
import { EXCEPTION, REPLY } from '../wire/kinds.js';
import type { Reader } from '../wire/reader.js';
import { FRAME_HEADER_BYTES, framed, Unframed } from '../connection/transports.js';
import type { Writer } from '../wire/writer.js';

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

/** Turns one service's calls into bytes, and its replies into outcomes. */
export class Codec {
  readonly #protocol: Protocol;
  readonly #reader: Reader;
  readonly #headerBytes: number;
  readonly #maxMessageBytes: number;
  readonly #subject: string;

  constructor({ transport, protocol, maxMessageBytes, pool }: ThriftSettings) {
    this.#protocol = PROTOCOLS[protocol];
    this.#reader = new this.#protocol.Reader();
    this.#headerBytes = transport === 'framed' ? FRAME_HEADER_BYTES : 0;
    this.#maxMessageBytes = maxMessageBytes;
    this.#subject = `service ${quote(pool.name)}`;
  }

  /** The bytes of one call. Throws `INVALID_VALUE`, and leaves nothing behind, if an argument is wrong. */
  encode(method: Method, id: number, args: unknown[]): Buffer {
    const protocol = this.#protocol;
    const writer = protocol.writer ?? new protocol.Writer();
    protocol.writer = undefined;
    try {
      writer.open(method.wireName, id);
      checkArguments(args);
      writer.extend(this.#headerBytes);
      method.write(writer, args);
      const length = writer.length - this.#headerBytes;
      writer.fieldName = undefined;
      if (writer.wroteEmpty) checkNested(args, length);
      if (length > this.#maxMessageBytes) {
        throw new RangeError(`${length} bytes are over maxMessageBytes (${this.#maxMessageBytes})`);
      }
      if (this.#headerBytes > 0) writer.view.setInt32(writer.start, length);
      return writer.finish();
    } catch (cause) {
      writer.rewind();
      writer.finish();
      const where = writer.fieldName === undefined ? '' : ` at ${quote(writer.fieldName)}`;
      const message = `${this.#subject}: bad argument to ${method.name}${where}: ${messageOf(cause)}`;
      throw new MillpondError('INVALID_VALUE', message, { cause });
    } finally {
      protocol.writer = writer;
    }
  }

  /** Cuts one socket's bytes into replies, and gives each as a reader that is past its header. */
  splitter(onReply: (reader: Reader) => void): Splitter {
    const reader = this.#reader;
    const onMessage: OnMessage = (bytes, start, end) => {
      try {
        reader.open(bytes, start, end);
        reader.readMessageBegin();
        onReply(reader);
      } finally {
        reader.close();
      }
    };
    if (this.#headerBytes > 0) return framed(this.#maxMessageBytes, onMessage);
    return new Unframed(new this.#protocol.Reader(), this.#maxMessageBytes, onMessage);
  }

  /** Settles a call from its reply. Throws, and leaves the call open, if the reply is malformed. */
  settle(call: Call, method: Method, reader: Reader): void {
    const { messageType } = reader;
    if (messageType !== EXCEPTION) {
      if (messageType !== REPLY) throw new Error(`it is a message of type ${messageType}, not a reply`);
      if (!reader.isNamed(method.bareName) && !reader.isNamed(method.wireName)) {
        throw new Error(`it answers ${quote(reader.name)}, not ${method.name}`);
      }
    }
    const { error, result } = method.read(reader);
    if (reader.remaining > 0) throw new Error(`${reader.remaining} bytes follow its end`);
    if (messageType === EXCEPTION) {
      const { type } = error as { type: number };
      call.reject(this.#serverError(call, FAILURES[type] ?? type, quote(messageOf(error)), error));
    } else if (typeof error === 'string') {
      call.reject(this.#serverError(call, 'MISSING_RESULT', 'the reply holds no result and no known exception'));
    } else if (error) call.throw(error);
    else call.resolve(result);
  }

  #serverError({ method, node }: Call, serverCode: string | number, why: string, cause?: unknown): MillpondError {
    const message = `${this.#subject}: ${method} failed on ${node}: ${why}`;
    return new MillpondError('SERVER_ERROR', message, {
      cause,
      serverCode,
      mayHaveRun: serverCode !== 'UNKNOWN_METHOD',
    });
  }
}
