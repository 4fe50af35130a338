import { MillpondError } from '../base/errors.js';
import { quote } from '../base/text.js';
import { Driver } from '../driver/driver.js';
import { Executor } from '../driver/executor.js';
import type { Nodes } from '../cluster/options.js';
import type { ClusterHooks } from '../cluster/types.js';
import { dial } from '../net/dial.js';
import type { Loan } from '../pool/loan.js';
import type { Lease } from '../pool/types.js';
import { Clients } from './stubs.js';
import { Codec } from './messages/codec.js';
import { Connection, type Line } from './connection/connection.js';
import { Dispatcher } from './routing/dispatcher.js';
import { THRIFT_NODES, type ThriftSettings } from './options.js';
import { Session } from './routing/lease.js';
import type { ClientOptions, ThriftClient, ThriftService } from './types.js';

function firstCallHint({ transport, protocol, tls }: ThriftSettings): Error {
  const wire = `the ${transport} transport and the ${protocol} protocol, ${tls ? 'with' : 'without'} TLS`;
  return new Error(
    `this connection has never answered: check that the server uses ${wire}, and that it has no fewer workers than pool.max`,
  );
}

/** A lease on a client. */
class ClientLease<Client> implements Lease<Client> {
  readonly #session: Session;
  readonly #client: Client;

  constructor(session: Session, client: Client) {
    this.#session = session;
    this.#client = client;
  }

  get value(): Client {
    this.#session.check();
    return this.#client;
  }

  release(): void {
    this.#session.end('release');
  }

  /** The caller's reasons are its own, so the node is not blamed. */
  destroy(): void {
    this.#session.end('discard');
  }

  [Symbol.dispose](): void {
    this.release();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.release();
  }
}

export class ThriftDriver extends Driver<Connection> implements ThriftService {
  readonly #executor: Executor<Connection>;
  readonly #dispatcher: Dispatcher;
  readonly #clients: Clients;
  readonly #subject: string;

  constructor(settings: ThriftSettings) {
    const line: Line = {
      codec: new Codec(settings),
      hint: firstCallHint(settings),
      failed: (method, error, node) => executor.calls.failed(method, error, node),
    };
    const hooks: ClusterHooks<Connection> = {
      create: async (context) =>
        new Connection(await dial(context.node, context.signal, settings.tls, { sharedReads: true }), context, line),
      validate: (connection) => connection.validate(),
      destroy: (connection) => connection.close(),
    };
    const executor = new Executor('thrift', settings, hooks, THRIFT_NODES, settings.nodes);
    super(executor);
    this.#executor = executor;
    this.#subject = `service ${quote(settings.pool.name)}`;
    this.#dispatcher = new Dispatcher(executor);
    this.#clients = new Clients(executor.calls, line.codec, settings, this.#subject);
  }

  client<Module extends object>(module: Module, options?: ClientOptions): ThriftClient<Module> {
    const binding = this.#clients.bind(module, options);
    return new binding.Client(this.#dispatcher, binding) as ThriftClient<Module>;
  }

  async acquire<Module extends object>(module: Module, options?: ClientOptions): Promise<Lease<ThriftClient<Module>>> {
    const { cluster, calls } = this.#executor;
    const binding = this.#clients.bind(module, options);
    if (calls.closed) throw new MillpondError('POOL_CLOSED', `${this.#subject} is closed`);
    const loan = (await cluster.acquire({ ...binding.options, exclusive: true })) as Loan<Connection>;
    const session = new Session(loan, cluster.settings.concurrency, this.#subject);
    return new ClientLease(session, new binding.Client(session, binding) as ThriftClient<Module>);
  }

  async use<Module extends object, Result>(
    module: Module,
    work: (client: ThriftClient<Module>) => Result | PromiseLike<Result>,
    options?: ClientOptions,
  ): Promise<Result> {
    if (typeof work !== 'function') {
      throw new MillpondError('INVALID_OPTION', `${this.#subject}: use() takes a module and then a function`);
    }
    const lease = await this.acquire(module, options);
    try {
      return await work(lease.value);
    } catch (error) {
      lease.destroy();
      throw error;
    } finally {
      lease.release();
    }
  }

  setNodes(nodes: Nodes): void {
    this.#executor.cluster.setNodes(nodes);
  }
}
