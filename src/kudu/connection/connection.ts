import type { Duplex } from 'node:stream';
import { type ConnectContext, RpcConnection } from '../../driver/connection.js';
import type { Operation } from '../../driver/operation.js';
import { rpcRefusal } from '../messages/refusals.js';
import type { Rpc } from '../messages/rpc.js';
import { Replies, type Reply, requestFrame } from '../wire/frames.js';

const LAST_CALL_ID = 2 ** 31 - 1;
/** Retired this far ahead of the last id, so that the calls which hold it can finish. */
const SPARE_CALL_IDS = 2 ** 24;

/** One negotiated socket. It ends itself if the server falls silent, so that its calls can go elsewhere. */
export class Connection extends RpcConnection<Reply> {
  readonly #ping: Rpc<void>;
  readonly #replies = new Replies((reply) => this.answer(reply.callId, reply));
  #nextId = 0;

  constructor(stream: Duplex, context: ConnectContext, ping: Rpc<void>, silenceMs: number) {
    super(stream, context);
    this.#ping = ping;
    this.watchSilence(silenceMs, () => this.validate());
  }

  ask<Result>(rpc: Rpc<Result>, operation?: Operation): Promise<Result> {
    const id = this.#nextId++;
    if (id === LAST_CALL_ID - SPARE_CALL_IDS) this.context.retire();
    const read = (reply: Reply): Result => {
      if (reply.isError) throw rpcRefusal(reply.body, this.node);
      return rpc.read(reply, this.node);
    };
    return this.request(id, requestFrame(id, rpc, operation && Math.max(1, operation.remainingMs())), read, operation);
  }

  /** Any answer will do, even that the server is too busy. */
  validate(): Promise<boolean> {
    const alive = (): boolean => this.failure === undefined;
    return this.ask(this.#ping).then(alive, alive);
  }

  protected receive(chunk: Buffer): void {
    this.#replies.push(chunk);
  }
}
