import type { SecurityLayer } from '../../../auth/mechanism.js';
import { FRAME_HEADER_BYTES } from '../../messages/codec.js';
import type { Reader } from '../../wire/reader.js';
import { framed, type Transport, Unframed } from '../transports.js';

/** More than any wrap token adds to its message. */
const SEAL_BYTES = 1024;

/** Each frame holds one wrap token. A message may span several, so its end is found by walking it. */
export function wrapped(layer: SecurityLayer, maxMessageBytes: number, reader: Reader): Transport {
  return {
    wrap(frame) {
      const pieces: Buffer[] = [];
      for (let start = FRAME_HEADER_BYTES; start < frame.length; start += layer.maxMessageBytes) {
        const token = layer.wrap(frame.subarray(start, start + layer.maxMessageBytes));
        const length = Buffer.allocUnsafe(FRAME_HEADER_BYTES);
        length.writeUInt32BE(token.length);
        pieces.push(length, token);
      }
      // One write: the first of several would leave in a packet of its own.
      return Buffer.concat(pieces);
    },
    splitter(onMessage) {
      const messages = new Unframed(reader, maxMessageBytes, onMessage);
      const onToken = (bytes: Buffer, start: number, end: number): void =>
        messages.push(layer.unwrap(bytes.subarray(start, end)));
      return framed(maxMessageBytes + SEAL_BYTES).splitter(onToken);
    },
  };
}
