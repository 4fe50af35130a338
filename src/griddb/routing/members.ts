import { formatAddress, parseAddress } from '../../base/address.js';
import { MillpondError } from '../../base/errors.js';
import type { ClusterCore } from '../../cluster/core.js';
import type { Connection } from '../connection/connection.js';
import type { GridDBSettings } from '../options.js';

/** The addresses that have a pool: the seeds, the nodes that the master has named, and the SQL ports once they are used. */
export class Members {
  readonly #settings: GridDBSettings;
  readonly #cluster: ClusterCore<Connection>;
  /** For each node that is no seed: how we came to know it. */
  readonly #origins: Map<string, string>;
  /** What each seed last said of the master. One that is the master is reached as it was spelt, so NAT needs no mapping. */
  readonly #claims = new Map<string, { master: string; isSelf: boolean }>();
  /** Seeds that lead to one node now and to another then, as round-robin DNS and a Kubernetes Service do. */
  readonly #shared = new Set<string>();
  #others: readonly string[] = [];
  #sqlNodes: readonly string[] = [];
  #turn = 0;

  constructor(settings: GridDBSettings, cluster: ClusterCore<Connection>, origins: Map<string, string>) {
    this.#settings = settings;
    this.#cluster = cluster;
    this.#origins = origins;
  }

  /** Those on the NoSQL port. */
  get nodes(): string[] {
    return [...this.#settings.nodes.map(({ address }) => address), ...this.#others];
  }

  isSql(node: string): boolean {
    return this.#sqlNodes.includes(node);
  }

  /** Any node runs any statement, so those that are well take turns. */
  sqlNode(): string {
    if (this.#sqlNodes.length === 0) this.#openSql();
    const well = this.#sqlNodes.filter((node) => !this.#cluster.isAiling(node));
    const nodes = well.length > 0 ? well : this.#sqlNodes;
    return nodes[this.#turn++ % nodes.length] as string;
  }

  /** A node has said who the master is. */
  heard(node: string, master: string, isSelf: boolean): void {
    if (!this.#isSeed(node)) return;
    const last = this.#claims.get(node);
    if (last?.master === master && last.isSelf !== isSelf) this.#shared.add(node);
    this.#claims.set(node, { master, isSelf });
  }

  refusedAsMaster(node: string): void {
    const last = this.#claims.get(node);
    if (last !== undefined) last.isSelf = false;
  }

  /** Where to reach an address that `informant` has advertised. */
  reach(advertised: string, informant: string): string {
    const [seed] =
      [...this.#claims].find(
        ([node, { master, isSelf }]) => isSelf && master === advertised && !this.#shared.has(node),
      ) ?? [];
    const node = this.#settings.addressMap[advertised] ?? seed ?? advertised;
    if (this.#isSeed(node)) return node;
    const advice =
      node === advertised
        ? 'if that cannot be reached from here, use addressMap'
        : `addressMap turns that into ${node}`;
    this.#origins.set(node, `the node at ${informant} advertises ${advertised}; ${advice}`);
    return node;
  }

  add(node: string): void {
    this.keep([...this.#others, node]);
  }

  /** Keeps pools for these nodes, and always for the seeds, through which the cluster can be found again. */
  keep(nodes: readonly string[]): void {
    const others = [...new Set(nodes)].filter((node) => !this.#isSeed(node));
    if (others.length === this.#others.length && others.every((node) => this.#others.includes(node))) return;
    for (const node of this.#others) if (!others.includes(node)) this.#origins.delete(node);
    this.#others = others;
    this.#arrange();
  }

  /** The seeds have changed. */
  reseed(): void {
    for (const node of this.#claims.keys()) if (!this.#isSeed(node)) this.#claims.delete(node);
    this.#others = this.#others.filter((node) => !this.#isSeed(node));
    if (this.#sqlNodes.length > 0) this.#openSql();
    else this.#arrange();
  }

  #openSql(): void {
    const { nodes, sqlPort: port } = this.#settings;
    const addresses = new Set(nodes.map(({ address }) => formatAddress({ ...parseAddress(address), port })));
    if (this.nodes.some((node) => addresses.has(node))) {
      throw new MillpondError(
        'INVALID_OPTION',
        `sqlPort: ${port} is the NoSQL port; SQL has its own, 20001 by default`,
      );
    }
    this.#sqlNodes = [...addresses];
    for (const node of addresses) this.#origins.set(node, 'it is where sqlPort says that SQL is served');
    this.#arrange();
  }

  #arrange(): void {
    this.#cluster.setNodes([...this.#settings.nodes, ...this.#others, ...this.#sqlNodes]);
  }

  #isSeed(node: string): boolean {
    return this.#settings.nodes.some(({ address }) => address === node);
  }
}
