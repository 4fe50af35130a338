import type { CallInfo, Meter } from '../../base/events.js';
import { ByCall } from './by-call.js';
import { Histogram } from './histogram.js';

/** What went to one node. A call that was tried on several counts for the last. */
export class NodeTimings {
  readonly waits = new Histogram();
  calls = 0;
  /** Failed calls by their code. */
  readonly failures = new Map<string, number>();
}

/** One pool's durations, kept once for Prometheus and the page. */
export class Timings implements Meter {
  readonly uses = new Histogram();
  readonly connects = new Histogram();
  readonly calls = new ByCall((method, code) => ({ method, code, durations: new Histogram() }));
  /** How long callers waited who then timed out with no connection. */
  readonly vainWaits = new Histogram();
  /** The waits of a plain pool, and of nodes that have left. */
  readonly #otherWaits = new Histogram();
  readonly #byNode = new Map<string, NodeTimings>();

  wait(ms: number, node: string | undefined): void {
    (node === undefined ? this.#otherWaits : this.at(node).waits).record(ms);
  }

  use(ms: number): void {
    this.uses.record(ms);
  }

  connect(ms: number): void {
    this.connects.record(ms);
  }

  call(ms: number, method: string, code: string | undefined, { node }: CallInfo): void {
    this.calls.get(method, code).durations.record(ms);
    if (node === undefined) {
      if (code === 'CALL_TIMEOUT') this.vainWaits.record(ms);
      return;
    }
    const own = this.at(node);
    own.calls++;
    if (code !== undefined) own.failures.set(code, (own.failures.get(code) ?? 0) + 1);
  }

  at(node: string): NodeTimings {
    let own = this.#byNode.get(node);
    if (own === undefined) this.#byNode.set(node, (own = new NodeTimings()));
    return own;
  }

  get waits(): Histogram {
    const all = new Histogram().add(this.#otherWaits);
    for (const { waits } of this.#byNode.values()) all.add(waits);
    return all;
  }

  resetPeaks(): void {
    this.vainWaits.peakMs = this.#otherWaits.peakMs = 0;
    for (const { waits } of this.#byNode.values()) waits.peakMs = 0;
  }

  /** Forgets the nodes that have left, but not what they added to the whole. */
  keepOnly(nodes: readonly { node: string }[] = []): void {
    const present = new Set(nodes.map(({ node }) => node));
    for (const [node, { waits }] of this.#byNode) {
      if (present.has(node)) continue;
      this.#otherWaits.add(waits);
      this.#byNode.delete(node);
    }
  }
}
