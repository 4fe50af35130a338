import type { Duplex } from 'node:stream';
import { later, type Timer } from '../../base/time.js';
import { AskingLink } from '../../driver/asking-link.js';
import type { Operation } from '../../driver/calls.js';
import type { CreateContext } from '../../pool/types.js';
import { Replies, type Reply, requestFrame } from '../wire/frames.js';
import { rpcRefusal } from '../messages/refusals.js';
import type { Rpc } from '../messages/rpc.js';

const LAST_CALL_ID = 2 ** 31 - 1;
/** Retired this far ahead of the last id, so that the calls which hold it can finish. */
const SPARE_CALL_IDS = 2 ** 24;
/** Silence is counted in ticks, not by the clock, so that a stall of our own process is not taken for the server's. */
const TICKS_TO_PING = 2;
const TICKS_TO_GIVE_UP = 5;

/** One negotiated socket. It ends itself if the server falls silent, so that its calls can go elsewhere. */
export class Connection {
  readonly #link: AskingLink<Reply>;
  readonly #stream: Duplex;
  readonly #ping: Rpc<void>;
  readonly #tickMs: number;
  readonly #retire: () => void;
  #nextId = 0;
  #timer: Timer | undefined;
  #silentTicks = 0;
  #unsentBytes = 0;

  constructor(stream: Duplex, node: string, ping: Rpc<void>, silenceMs: number, { evict, retire }: CreateContext) {
    this.#stream = stream;
    this.#ping = ping;
    this.#tickMs = silenceMs / TICKS_TO_GIVE_UP;
    this.#retire = retire;
    const replies = new Replies((reply) => this.#link.answer(reply.callId, reply));
    const push = (chunk: Buffer): void => {
      this.#silentTicks = 0;
      replies.push(chunk);
    };
    this.#link = new AskingLink(stream, node, { push }, (failure) => {
      clearTimeout(this.#timer);
      // Servers close sockets that have been idle for a minute.
      if (this.#link.inFlight === 0 && failure.cause === undefined) retire();
      else evict(failure);
    });
  }

  async ask<Result>(rpc: Rpc<Result>, operation?: Operation): Promise<Result> {
    const id = this.#nextId++;
    if (id === LAST_CALL_ID - SPARE_CALL_IDS) this.#retire();
    const link = this.#link;
    const answered = link.ask(id, requestFrame(id, rpc, operation && Math.max(1, operation.remainingMs())), operation);
    if (link.failure === undefined) this.#timer ??= later(this.#tickMs, this.#tick);
    const reply = await answered;
    if (reply.isError) throw rpcRefusal(reply.body, link.node);
    return rpc.read(reply, link.node);
  }

  /** Any answer will do, even that the server is too busy. */
  isAlive(): Promise<boolean> {
    const alive = (): boolean => this.#link.failure === undefined;
    return this.ask(this.#ping).then(alive, alive);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  readonly #tick = (): void => {
    const unsent = this.#stream.writableLength;
    // A ping cannot overtake a long upload, whose progress is a sign of life too.
    if (unsent < this.#unsentBytes || this.#link.inFlight === 0) this.#silentTicks = 0;
    this.#unsentBytes = unsent;
    this.#timer = undefined;
    if (this.#link.inFlight === 0) return;
    this.#timer = later(this.#tickMs, this.#tick);
    if (this.#silentTicks === TICKS_TO_PING) void this.isAlive();
    if (this.#silentTicks++ === TICKS_TO_GIVE_UP) this.#link.destroy('it fell silent and did not answer a ping');
  };
}
