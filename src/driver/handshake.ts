import type { Duplex } from 'node:stream';
import { type Framing, Frames } from '../net/frames.js';

/** Runs what must happen on a new socket before calls can travel, such as a login. A failure closes the socket. */
export async function handshake<R>(socket: Duplex, steps: () => Promise<R>): Promise<R> {
  try {
    return await steps();
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** One step of a handshake: sends `bytes`, and gives a copy of the next frame. Between steps the stream is free for another reader. */
export function converse(stream: Duplex, bytes: Uint8Array, framing: Framing): Promise<Buffer> {
  let stop!: () => void;
  return new Promise<Buffer>((resolve, reject) => {
    const frames = new Frames(framing, (frame, start, end) => resolve(Buffer.from(frame.subarray(start, end))));
    const onData = (chunk: Buffer): void => {
      try {
        frames.push(chunk);
      } catch (error) {
        reject(error);
      }
    };
    const onClose = (): void =>
      reject(stream.errored ?? new Error('the server closed the connection during negotiation'));
    stop = () => void stream.off('data', onData).off('end', onClose).off('close', onClose);
    if (stream.destroyed) return onClose();
    stream.on('data', onData).on('end', onClose).on('close', onClose).write(bytes);
  }).finally(() => stop());
}
