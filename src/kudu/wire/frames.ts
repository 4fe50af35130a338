import { BinaryReader } from '@bufbuild/protobuf/wire';
import { MillpondError } from '../../base/errors.js';
import { Frames, type Framing } from '../../net/frames.js';
import { badReply, Message, MessageWriter } from './protobuf.js';

/** A server drops the connection, with every call on it, at a frame of 50 MiB. */
const LARGEST_REQUEST = 48 * 1024 * 1024;
const LARGEST_REPLY = 256 * 1024 * 1024;
const LENGTH_PLACEHOLDER = new Uint8Array(4);

const RequestHeader = { callId: 3, timeoutMs: 10 } as const;
const ResponseHeader = { callId: 1, isError: 2, sidecarOffsets: 3 } as const;

export const FRAMING: Framing = {
  headerBytes: 4,
  lengthAt(bytes, start) {
    const length = bytes.readUInt32BE(start);
    if (length > LARGEST_REPLY) throw badReply(`claims ${length} bytes; is this a Kudu RPC port?`);
    return 4 + length;
  },
};

/** What goes into a request's header, after the call id, and into its body. */
export interface Request {
  header?(out: MessageWriter): void;
  write(out: MessageWriter): void;
}

let spare: MessageWriter | undefined;

export function requestFrame(callId: number, request: Request, timeoutMs?: number): Uint8Array {
  // A writer that was left half-way by a throw, or has grown large, is not kept.
  const out = spare ?? new MessageWriter();
  spare = undefined;
  out.raw(LENGTH_PLACEHOLDER).fork().number(RequestHeader.callId, callId).number(RequestHeader.timeoutMs, timeoutMs);
  request.header?.(out);
  request.write(out.join().fork());
  const frame = out.join().finish();
  const length = frame.length - 4;
  if (length > LARGEST_REQUEST) {
    throw new MillpondError('INVALID_VALUE', `the request takes ${length} bytes, and at most ${LARGEST_REQUEST} fit`);
  }
  if (length < LARGEST_REQUEST / 16) spare = out;
  for (let i = 0; i < 4; i++) frame[i] = length >>> (24 - 8 * i);
  return frame;
}

/** One reply: its header read, its body and sidecars not yet. */
export class Reply {
  readonly callId: number;
  readonly isError: boolean;
  readonly body: Message;
  readonly bytes: Buffer;
  /** Where each sidecar begins, and the last ends. */
  readonly #edges: number[];

  constructor(bytes: Buffer, start: number, end: number) {
    const reader = new BinaryReader(bytes);
    const headerEnd = partEnd(reader, start + 4, end);
    const header = new Message(bytes, reader.pos, headerEnd, reader);
    if (partEnd(reader, headerEnd, end) !== end) throw badReply('has bytes past its body');
    const bodyStart = reader.pos;
    const edges = header.numbers(ResponseHeader.sidecarOffsets);
    edges.push(end - bodyStart);
    for (let i = 0, last = bodyStart; i < edges.length; i++) {
      const edge = bodyStart + (edges[i] as number);
      if (edge < last) throw badReply('has sidecars out of order');
      edges[i] = last = edge;
    }
    this.callId = header.number(ResponseHeader.callId) | 0;
    this.isError = header.number(ResponseHeader.isError) !== 0;
    this.body = new Message(bytes, bodyStart, edges[0], reader);
    this.bytes = bytes;
    this.#edges = edges;
  }

  get sidecars(): number {
    return this.#edges.length - 1;
  }

  /** Where a sidecar begins in `bytes`, which is where the one before it ends. */
  edge(sidecar: number): number {
    const edge = this.#edges[sidecar];
    if (edge === undefined) throw badReply('names a sidecar that it lacks');
    return edge;
  }
}

/** Cuts a socket's bytes into replies, which stay good after the buffer that all sockets read into is overwritten. */
export class Replies {
  readonly #frames: Frames;
  #chunk: Buffer | undefined = undefined;

  constructor(onReply: (reply: Reply) => void) {
    this.#frames = new Frames(FRAMING, (bytes, start, end) => {
      if (bytes !== this.#chunk) return onReply(new Reply(bytes, start, end));
      const own = Buffer.allocUnsafe(end - start);
      bytes.copy(own, 0, start, end);
      onReply(new Reply(own, 0, own.length));
    });
  }

  push(chunk: Buffer): void {
    this.#frames.push((this.#chunk = chunk));
  }
}

/** Reads the length at `at`, and gives where the part that follows it ends. */
function partEnd(reader: BinaryReader, at: number, end: number): number {
  reader.pos = at;
  let length = Infinity;
  try {
    length = reader.uint32();
  } catch {
    // Reported below.
  }
  if (reader.pos + length > end) throw badReply('is cut short');
  return reader.pos + length;
}
