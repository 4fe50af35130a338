import type { MillpondError } from '../../base/errors.js';
import type { Call } from '../../driver/call.js';
import type { Pooled } from '../../driver/connection.js';
import type { Codec } from '../messages/codec.js';
import type { Method } from '../messages/method.js';

export interface EncodedCall {
  /** A ping has none. */
  readonly call?: Call;
  readonly method: Method;
  readonly id: number;
  /** As the codec gave them. */
  readonly bytes: Buffer;
  readonly repeatable: boolean;
}

/** What the connections of one service share. */
export interface Shared {
  readonly codec: Codec;
  /** Why a connection's first call may get no answer. */
  hint: Error;
  /** Some connection has had an answer, so the settings suit the servers. */
  hasAnswered: boolean;
  /** Reports a failure for which no caller waits. */
  failed(method: string, error: MillpondError, node: string): void;
}

/** A connection to a Thrift server, over any transport. */
export interface ThriftConnection extends Pooled {
  /** Why it ended; undefined while it works. */
  readonly failure: MillpondError | undefined;
  readonly inFlight: number;
  /** It has sat idle since its last answer, so losing it says little about the call that finds out. */
  readonly rested: boolean;
  /** Throws, and retires, if a request of this size might be refused here but not on a new connection. */
  checkWear(bytes: number): void;
  /** A failure that is `CONNECTION_LOST` without `mayHaveRun` sends the call to another connection. */
  send(call: EncodedCall): Promise<unknown>;
}
