import { MillpondError } from '../base/errors.js';
import { Driver } from '../driver/driver.js';
import { Executor } from '../driver/executor.js';
import type { Nodes } from '../cluster/options.js';
import type { Loan } from '../pool/loan.js';
import type { Lease } from '../pool/types.js';
import { Clients } from './stubs.js';
import { Codec } from './messages/codec.js';
import { connect, firstCallHint } from './connection/connect.js';
import type { Connection, Shared } from './connection/connection.js';
import type { Route } from './routing/invocation.js';
import { THRIFT_NODES, type ThriftSettings } from './options.js';
import { LeaseRoute } from './routing/lease.js';
import type { ClientOptions, ThriftClient, ThriftService } from './types.js';

/** A lease on a client. */
class ClientLease<Client> implements Lease<Client> {
  readonly #route: LeaseRoute;
  readonly #client: Client;

  constructor(route: LeaseRoute, client: Client) {
    this.#route = route;
    this.#client = client;
  }

  get value(): Client {
    this.#route.check();
    return this.#client;
  }

  release(): void {
    this.#route.end('release');
  }

  /** The caller's reasons are its own, so the node is not blamed. */
  destroy(): void {
    this.#route.end('discard');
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
  readonly #pooled: Route;
  readonly #clients: Clients;
  readonly #subject: string;

  constructor(settings: ThriftSettings) {
    const shared: Shared = {
      codec: new Codec(settings),
      hint: firstCallHint(settings),
      hasAnswered: false,
      failed: (method, error, node) => executor.calls.failed(method, error, node),
    };
    const executor = new Executor(settings, settings.nodes, {
      system: 'thrift',
      nodesSpec: THRIFT_NODES,
      connect: (context) => connect(settings, context, shared),
    });
    super(executor);
    this.#executor = executor;
    this.#subject = executor.calls.subject;
    this.#pooled = {
      leased: false,
      carry(invocation) {
        const { call } = invocation;
        // It may have to wait behind calls that will never be answered.
        if (!shared.hasAnswered && executor.isLingering) call.lastError = shared.hint;
        executor.submit(call, invocation, call);
      },
    };
    this.#clients = new Clients(executor.calls, shared.codec, settings, this.#subject);
  }

  client<Module extends object>(module: Module, options?: ClientOptions): ThriftClient<Module> {
    const binding = this.#clients.bind(module, options);
    return new binding.Client(this.#pooled, binding) as ThriftClient<Module>;
  }

  async acquire<Module extends object>(module: Module, options?: ClientOptions): Promise<Lease<ThriftClient<Module>>> {
    const { cluster, calls } = this.#executor;
    const binding = this.#clients.bind(module, options);
    if (calls.closed) throw new MillpondError('POOL_CLOSED', `${this.#subject} is closed`);
    const loan = (await cluster.acquire({ ...binding.options, exclusive: true })) as Loan<Connection>;
    const route = new LeaseRoute(this.#executor, loan);
    return new ClientLease(route, new binding.Client(route, binding) as ThriftClient<Module>);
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
