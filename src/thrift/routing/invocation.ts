import { hasCode } from '../../base/errors.js';
import type { Call } from '../../driver/call.js';
import type { Command } from '../../driver/execution.js';
import type { ThriftConnection, EncodedCall } from '../connection/types.js';
import type { Method } from '../messages/method.js';

/** A call that takes down this many connections is likely the cause. */
const MOST_LOSSES = 4;

/** Takes calls to a server: each on a connection of its own, or all on that of one lease. */
export interface Route {
  /** Its calls belong to a lease that was accepted earlier, so closing does not refuse them. */
  readonly leased: boolean;
  /** Throws if it takes no more calls. */
  check?(): void;
  carry(invocation: Invocation): void;
}

/** One call with its bytes, and the rule for sending it again. */
export class Invocation implements EncodedCall, Command<ThriftConnection, unknown> {
  readonly call: Call;
  readonly method: Method;
  readonly id: number;
  readonly bytes: Buffer;
  readonly repeatable: boolean;
  #losses = 0;

  constructor(call: Call, method: Method, id: number, bytes: Buffer, idempotent: boolean) {
    this.call = call;
    this.method = method;
    this.id = id;
    this.bytes = bytes;
    this.repeatable = idempotent;
  }

  get oneway(): boolean {
    return this.method.oneway;
  }

  attempt(connection: ThriftConnection): Promise<unknown> {
    connection.checkWear(this.bytes.length);
    if (connection.rested) this.#losses--;
    return connection.send(this);
  }

  mayRetry(error: unknown): boolean {
    if (!hasCode(error, 'CONNECTION_LOST')) return false;
    if (error.mayHaveRun && !(this.repeatable && ++this.#losses < MOST_LOSSES)) return false;
    this.call.hold(this.bytes.length);
    return true;
  }
}
