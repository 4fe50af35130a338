import type { Meter } from '../../base/events.js';
import { ByCall } from './by-call.js';
import { Histogram } from './histogram.js';

/** One pool's durations, kept once for Prometheus and the page. */
export class Timings implements Meter {
  readonly uses = new Histogram();
  readonly connects = new Histogram();
  readonly calls = new ByCall((method, errorCode) => ({ method, errorCode, durations: new Histogram() }));
  /** The waits of a plain pool, and of nodes that have left. */
  readonly #otherWaits = new Histogram();
  readonly #waitsByNode = new Map<string, Histogram>();

  wait(ms: number, node: string | undefined): void {
    (node === undefined ? this.#otherWaits : this.waitsAt(node)).record(ms);
  }

  use(ms: number): void {
    this.uses.record(ms);
  }

  connect(ms: number): void {
    this.connects.record(ms);
  }

  call(ms: number, method: string, errorCode: string | undefined): void {
    this.calls.get(method, errorCode).durations.record(ms);
  }

  waitsAt(node: string): Histogram {
    let waits = this.#waitsByNode.get(node);
    if (waits === undefined) this.#waitsByNode.set(node, (waits = new Histogram()));
    return waits;
  }

  get waits(): Histogram {
    const all = new Histogram().add(this.#otherWaits);
    for (const waits of this.#waitsByNode.values()) all.add(waits);
    return all;
  }

  /** Forgets the nodes that have left, but not what they added to the whole. */
  keepOnly(nodes: readonly { node: string }[] = []): void {
    const present = new Set(nodes.map(({ node }) => node));
    for (const [node, waits] of this.#waitsByNode) {
      if (present.has(node)) continue;
      this.#otherWaits.add(waits);
      this.#waitsByNode.delete(node);
    }
  }
}
