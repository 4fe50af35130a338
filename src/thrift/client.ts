import { MillpondError } from '../base/errors.js';
import type { ConnectContext } from '../driver/connection.js';
import { Driver } from '../driver/driver.js';
import { Executor } from '../driver/executor.js';
import type { Nodes } from '../cluster/options.js';
import type { Loan } from '../pool/loan.js';
import { Clients } from './stubs.js';
import { Codec } from './messages/codec.js';
import { connect, firstCallHint } from './connection/connect.js';
import type { ThriftConnection, Shared } from './connection/types.js';
import type { Route } from './routing/invocation.js';
import { THRIFT_NODES, type ThriftSettings, withLifetimes } from './options.js';
import { LeaseRoute } from './routing/lease.js';
import { Session } from './session/session.js';
import type { SessionConnection, SessionLease } from './session/types.js';
import type { ClientOptions, ThriftClient, ThriftService } from './types.js';

/** Once the service has had an answer, its settings are above suspicion. */
const SILENT_SERVER = new Error(
  'this connection has never answered: the server may be frozen, or have fewer workers than pool.max',
);

/** A lease on a client. */
class ClientLease<Client> implements SessionLease<Client, unknown> {
  readonly state: unknown;
  readonly #route: LeaseRoute;
  readonly #client: Client;

  constructor(route: LeaseRoute, client: Client, state: unknown) {
    this.state = state;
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

export class ThriftDriver extends Driver<ThriftConnection> implements ThriftService {
  readonly #executor: Executor<ThriftConnection>;
  readonly #settings: ThriftSettings;
  readonly #shared: Shared;
  readonly #sessions = new WeakMap<ThriftConnection, Session>();
  readonly #pooled: Route;
  readonly #clients: Clients;
  readonly #subject: string;

  constructor(given: ThriftSettings) {
    const settings = withLifetimes(given);
    const shared: Shared = {
      codec: new Codec(settings),
      get hint() {
        return this.hasAnswered ? SILENT_SERVER : firstCallHint(settings);
      },
      hasAnswered: false,
      failed: (method, error, node) => executor.calls.failed(method, error, node),
    };
    const executor: Executor<ThriftConnection> = new Executor(settings, settings.nodes, {
      system: 'thrift',
      nodesSpec: THRIFT_NODES,
      connect: (context) => this.#connect(context),
      validate: (connection) => this.#sessionOf(connection).validate(),
      close: (connection) => this.#sessionOf(connection).close(),
    });
    super(executor);
    this.#executor = executor;
    this.#settings = settings;
    this.#shared = shared;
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
    return this.#clientOn(this.#pooled, module, options);
  }

  async acquire<Module extends object>(
    module: Module,
    options?: ClientOptions,
  ): Promise<SessionLease<ThriftClient<Module>, unknown>> {
    const { cluster, calls } = this.#executor;
    const binding = this.#clients.bind(module, options);
    if (calls.closed) throw new MillpondError('POOL_CLOSED', `${this.#subject} is closed`);
    const loan = (await cluster.acquire({ ...binding.options, exclusive: true })) as Loan<ThriftConnection>;
    const route = new LeaseRoute(this.#executor, loan.value, loan);
    return new ClientLease(
      route,
      new binding.Client(route, binding) as ThriftClient<Module>,
      this.#sessionOf(loan.value).state,
    );
  }

  async use<Module extends object, Result>(
    module: Module,
    work: (client: ThriftClient<Module>, state: unknown) => Result | PromiseLike<Result>,
    options?: ClientOptions,
  ): Promise<Result> {
    if (typeof work !== 'function') {
      throw new MillpondError('INVALID_OPTION', `${this.#subject}: use() takes a module and then a function`);
    }
    const lease = await this.acquire(module, options);
    try {
      return await work(lease.value, lease.state);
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

  override reconfigure(settings: ThriftSettings): void {
    super.reconfigure(withLifetimes(settings));
  }

  protected override reconfigured(keys: readonly string[]): void {
    const { cluster } = this.#executor;
    if (keys.includes('nodes')) cluster.reconfigure(cluster.settings, undefined, this.#settings.nodes);
  }

  #clientOn<Module extends object>(route: Route, module: Module, options?: ClientOptions): ThriftClient<Module> {
    const binding = this.#clients.bind(module, options);
    return new binding.Client(route, binding) as ThriftClient<Module>;
  }

  async #connect(context: ConnectContext): Promise<ThriftConnection> {
    const connection = await connect(this.#settings, context, this.#shared);
    const route = new LeaseRoute(this.#executor, connection);
    const handle: SessionConnection = {
      node: connection.node,
      client: (module, options) => this.#clientOn(route, module, options),
    };
    const session = new Session(connection, handle, this.#shared.codec, this.#settings);
    this.#sessions.set(connection, session);
    context.signal.addEventListener('abort', () => void connection.close());
    await session.open();
    return connection;
  }

  #sessionOf(connection: ThriftConnection): Session {
    return this.#sessions.get(connection) as Session;
  }
}
