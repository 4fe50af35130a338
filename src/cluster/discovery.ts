import { type DnsQuery, parseDnsQuery } from '../base/address.js';
import { detached, later, now, type Timer } from '../base/time.js';
import type { NodeOptions } from './options.js';
import type { Answer } from './resolver.js';

const REFRESH_MS = 5000;
/** Failed connects cause a look-up no more often than this. */
const SOONEST_MS = 1000;

export interface DiscoveryOwner {
  /** `expand` would now give other nodes. */
  changed(): void;
  /** A look-up failed, and the name's last good answer stays. */
  lookupFailed(name: string, cause: unknown): void;
}

/** One `dns+` or `dnssrv+` name, and its last good answer. */
class Name {
  answer: Answer = new Map();
  readonly #address: string;
  readonly #query: DnsQuery;
  readonly #owner: DiscoveryOwner;
  #underWay: { done: Promise<void>; control: AbortController } | undefined;
  #askedAt = -Infinity;
  #timer: Timer | undefined;

  constructor(address: string, query: DnsQuery, owner: DiscoveryOwner) {
    this.#address = address;
    this.#query = query;
    this.#owner = owner;
  }

  /** Joins the look-up under way, or starts one. */
  lookUp(): Promise<void> {
    if (this.#underWay === undefined) {
      const control = new AbortController();
      this.#underWay = { control, done: detached(() => this.#ask(control.signal)) };
    }
    return this.#underWay.done;
  }

  /** Looks up again once the last look-up is this old. */
  refreshAt(ageMs: number): void {
    if (this.#underWay !== undefined) return;
    clearTimeout(this.#timer);
    this.#timer = later(this.#askedAt + ageMs - now(), () => void this.lookUp().catch(() => {}));
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#underWay?.control.abort();
  }

  async #ask(signal: AbortSignal): Promise<void> {
    clearTimeout(this.#timer);
    const last = this.answer;
    try {
      this.answer = await (await import('./resolver.js')).resolveNodes(this.#query, last, signal);
    } catch (cause) {
      if (last.size > 0 && !signal.aborted) this.#owner.lookupFailed(this.#address, cause);
      throw cause;
    } finally {
      this.#underWay = undefined;
      this.#askedAt = now();
      if (!signal.aborted) this.refreshAt(REFRESH_MS);
    }
    if (!signal.aborted && [...last].join() !== [...this.answer].join()) this.#owner.changed();
  }
}

/**
 * Turns a cluster's `dns+` and `dnssrv+` names into nodes, and keeps them current from its first connect on.
 * Until its first answer a name is a node itself, whose connects are look-ups, so it fails and is retried as any node is.
 */
export class Discovery {
  readonly #owner: DiscoveryOwner;
  readonly #names = new Map<string, Name>();
  #found = new Map<string, { name: Name; hostname: string }>();
  #started = false;

  constructor(owner: DiscoveryOwner) {
    this.#owner = owner;
  }

  /** Follows the names among `nodes` and no others, and gives the nodes with each name's addresses in its place. */
  expand(nodes: readonly NodeOptions[]): NodeOptions[] {
    const listed = new Set(nodes.map(({ address }) => address));
    for (const [address, name] of this.#names) {
      if (listed.has(address)) continue;
      name.stop();
      this.#names.delete(address);
    }
    this.#found = new Map();
    return nodes.flatMap((node) => {
      const name = this.#follow(node.address);
      if (name === undefined || name.answer.size === 0) return [node];
      const fresh = [...name.answer].filter(([address]) => !listed.has(address) && !this.#found.has(address));
      for (const [address, hostname] of fresh) this.#found.set(address, { name, hostname });
      return fresh.map(([address]) => ({ ...node, address }));
    });
  }

  /** Gives a node's `create` hook the node's address, and the host name behind it. */
  hookFor<Context, T>(
    node: string,
    create: (context: Context & { node: string; hostname?: string }) => T | PromiseLike<T>,
  ): (context: Context) => Promise<T> {
    // A node that has left the answer may still connect for the callers that it has.
    let found = this.#found.get(node);
    const unresolved = this.#names.get(node);
    return async (context) => {
      this.#start();
      if (unresolved !== undefined) {
        if (this.#names.has(node)) await unresolved.lookUp();
        throw new Error(`${node} stands for other nodes, and is none itself`);
      }
      found = this.#found.get(node) ?? found;
      try {
        return await create({ ...context, node, ...(found && { hostname: found.hostname }) });
      } catch (error) {
        this.#found.get(node)?.name.refreshAt(SOONEST_MS);
        throw error;
      }
    };
  }

  stop(): void {
    this.expand([]);
  }

  #follow(address: string): Name | undefined {
    const query = this.#names.has(address) ? undefined : parseDnsQuery(address);
    if (query === undefined) return this.#names.get(address);
    const name = new Name(address, query, this.#owner);
    this.#names.set(address, name);
    if (this.#started) name.refreshAt(0);
    return name;
  }

  #start(): void {
    if (this.#started) return;
    this.#started = true;
    for (const name of this.#names.values()) name.refreshAt(0);
  }
}
