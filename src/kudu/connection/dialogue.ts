import type { Duplex } from 'node:stream';
import { Replies } from '../wire/frames.js';
import type { Step } from '../messages/negotiation.js';

/** Sends one step of a negotiation and reads its reply. Between steps the stream is free for another reader. */
export function converse<Result>(stream: Duplex, node: string, step: Step<Result>): Promise<Result> {
  let stop!: () => void;
  return new Promise<Result>((resolve, reject) => {
    const replies = new Replies((reply) => resolve(step.read(reply, node)));
    const onData = (chunk: Buffer): void => {
      try {
        replies.push(chunk);
      } catch (error) {
        reject(error);
      }
    };
    const onClose = (): void =>
      reject(stream.errored ?? new Error('the server closed the connection during negotiation'));
    stop = () => void stream.off('data', onData).off('end', onClose).off('close', onClose);
    if (stream.destroyed) return onClose();
    stream.on('data', onData).on('end', onClose).on('close', onClose).write(step.bytes);
  }).finally(() => stop());
}
