import type { Duplex } from 'node:stream';
import { converse } from '../../driver/handshake.js';
import type { Step } from '../messages/negotiation.js';
import { FRAMING, Reply } from '../wire/frames.js';

/** Sends one step of a negotiation, and reads its reply. */
export async function takeStep<Result>(stream: Duplex, node: string, step: Step<Result>): Promise<Result> {
  const frame = await converse(stream, step.bytes, FRAMING);
  return step.read(new Reply(frame, 0, frame.length), node);
}
