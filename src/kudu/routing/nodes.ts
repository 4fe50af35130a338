import { now } from '../../base/time.js';
import type { Cluster } from '../../cluster/types.js';
import type { KuduSettings } from '../options.js';

/** A tablet server that no master has named for this long loses its pool. */
const FORGET_AFTER_MS = 600_000;

/** Which servers have a pool: the masters, and the tablet servers that are in use. */
export class Nodes {
  readonly #settings: KuduSettings;
  readonly #cluster: Pick<Cluster<unknown>, 'setNodes'>;
  readonly #pooled = new Set<string>();
  readonly #namedAt = new Map<string, number>();

  constructor(settings: KuduSettings, cluster: Pick<Cluster<unknown>, 'setNodes'>) {
    this.#settings = settings;
    this.#cluster = cluster;
  }

  /** Makes sure that a server has a pool, and gives its address back. */
  admit(node: string): string {
    if (this.#pooled.has(node)) return node;
    this.#pooled.add(node);
    this.named([node]);
    this.#apply();
    return node;
  }

  /** A master has just named these. */
  named(nodes: readonly string[]): void {
    const time = now();
    for (const node of nodes) this.#namedAt.set(node, time);
  }

  /** Closes the pools of tablet servers that have left the cluster, or that hold none of our tables. */
  prune(): void {
    const longAgo = now() - FORGET_AFTER_MS;
    const unnamed = [...this.#namedAt].filter(([, time]) => time <= longAgo).map(([node]) => node);
    if (unnamed.length > 0) this.remove(unnamed);
  }

  /** Closes the pools of these servers, unless the settings name them as masters. */
  remove(nodes: readonly string[]): void {
    for (const node of nodes) {
      this.#namedAt.delete(node);
      this.#pooled.delete(node);
    }
    this.#apply();
  }

  #apply(): void {
    const { masters } = this.#settings;
    const others = [...this.#pooled].filter((node) => !masters.some(({ address }) => address === node));
    this.#cluster.setNodes([...masters, ...others]);
  }
}
