import type { Socket } from 'node:net';
import { hasCode, MillpondError, messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { now } from '../../base/time.js';
import { type ConnectContext, RpcConnection } from '../../driver/connection.js';
import { Frames } from '../../net/frames.js';
import type { Int64 } from '../../rows/int64.js';
import { Fault, faultOf, readError } from '../messages/errors.js';
import {
  connectRequest,
  disconnectRequest,
  type Login,
  loginRequest,
  Protocol,
  readConnect,
  readLogin,
} from '../messages/login.js';
import { masterRequest, readMaster } from '../messages/routing.js';
import { FRAMING, HEADER_BYTES, Reader, Statement } from '../wire/frames.js';

/** A reply this recent proves as much as a ping would. */
const RECENT_MS = 100;
/** With requests unanswered, this much silence ends the connection. */
const SILENCE_MS = 10_000;

/** Says which of the login's settings the server refused. */
function loginError(error: unknown, { node, protocol }: Connection, { clusterName, database }: Login): unknown {
  const fault = faultOf(error);
  // With no cause: the server quotes the user's name, which is the password if the two were swapped.
  const refused = (what: string): MillpondError =>
    new MillpondError('AUTH_FAILED', `GridDB at ${node} ${what}`, { permanent: true, serverCode: fault });
  if (fault === Fault.wrongCluster)
    return refused(`is not in a cluster named ${quote(clusterName)}; check clusterName and its letter case`);
  if (fault === Fault.wrongLogin) {
    const orDatabase = database === 'public' ? '' : `, or the user has no database ${quote(database)}`;
    return refused(`refused the login: wrong username or password${orDatabase}`);
  }
  if (fault === Fault.wrongVersion) {
    const [port, option] = protocol === Protocol.sql ? ['SQL', 'sqlPort'] : ['NoSQL', 'nodes'];
    const message = `${node} is not the ${port} port of a GridDB that millpond supports; check ${option}`;
    return new MillpondError('CONNECT_FAILED', message, { cause: error, permanent: true, serverCode: fault });
  }
  if (!hasCode(error, 'CONNECTION_LOST')) return error;
  const likely = `the node may have reached its connection limit (${protocol === Protocol.sql ? 'sql' : 'transaction'}.connectionLimit), or expect TLS`;
  return new MillpondError('CONNECTION_LOST', `${messageOf(error)}, before the login; ${likely}`, { cause: error });
}

/** One logged-in socket, which carries many requests at once. */
export class Connection extends RpcConnection<Reader> {
  readonly protocol: Protocol;
  /** When the run of the server that it reaches was first met. What was learnt in an earlier era may not hold here. */
  era = 0;
  /** On the SQL port, how many the server has there. */
  partitions = 1;
  database: Int64 = 0;
  /** For the holder of an exclusive lease. */
  onLost: ((failure: MillpondError) => void) | undefined = undefined;
  readonly #onEnd: (failure: MillpondError) => void;
  readonly #frames = new Frames(FRAMING, (bytes, start, end) =>
    this.#onReply(new Reader(bytes, start + HEADER_BYTES, end)),
  );
  /** Negative, so that they never meet a statement's id. */
  #lastPing = 0;
  #heardAt = 0;

  constructor(socket: Socket, context: ConnectContext, protocol: Protocol, onEnd: (failure: MillpondError) => void) {
    super(socket, context);
    this.protocol = protocol;
    this.#onEnd = onEnd;
    this.watchSilence(SILENCE_MS, () => this.ping());
  }

  async logIn(login: Login, onReached: () => void): Promise<void> {
    try {
      // Not sent together: the password's hash goes only to something that has answered as GridDB does.
      await this.ping();
      onReached();
      this.database = await this.request(1, loginRequest(1, login), readLogin);
      if (this.protocol === Protocol.sql)
        this.partitions = (await this.request(1, masterRequest(1), readMaster)).partitions;
    } catch (error) {
      await this.close();
      throw loginError(error, this, login);
    }
  }

  validate(): true | Promise<void> {
    return now() - this.#heardAt < RECENT_MS || this.ping();
  }

  override close(): Promise<void> {
    return super.close(disconnectRequest(1));
  }

  protected receive(chunk: Buffer): void {
    this.#heardAt = now();
    this.#frames.push(chunk);
  }

  protected override ended(failure: MillpondError): void {
    this.#onEnd(failure);
    this.onLost?.(failure);
  }

  async ping(): Promise<void> {
    const id = --this.#lastPing;
    await this.request(id, connectRequest(-id, this.protocol), readConnect);
  }

  #onReply(reply: Reader): void {
    const id = reply.int32() === (Statement.connect as number) ? -reply.int32() : Number(reply.int64());
    const status = reply.byte();
    if (status === 0) return void this.answer(id, reply);
    const refusal = readError(reply, status, this.node);
    this.refuse(id, refusal);
    if (refusal.mayHaveRun || refusal.serverCode === Fault.loginExpired) this.destroy(refusal.message, refusal);
  }
}
