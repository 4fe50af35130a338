import { Ring } from '../base/ring.js';
import { Alarm, now } from '../base/time.js';
import type { Lender } from '../pool/lender.js';
import type { Demand } from '../pool/parent.js';
import type { Chooser } from './chooser.js';
import type { HealthGroup } from './health.js';
import type { Member } from './member.js';

/** For each such while that callers have waited, one more node is asked, in case the others' connects hang. */
const HEDGE_MS = 250;

/** The nodes that open or validate connections for the cluster's queue: as many as it needs, each working on a share. */
export class Suppliers<T> {
  readonly #cluster: Lender<T>;
  readonly #group: HealthGroup;
  readonly #chooser: Chooser<T>;
  readonly #ring = new Ring<Member<T>>();
  readonly #alarm = new Alarm(() => this.#hedge());
  #hedges = 0;
  /** The largest share that they have all been told of. */
  #announced = 0;

  constructor(cluster: Lender<T>, group: HealthGroup, chooser: Chooser<T>) {
    this.#cluster = cluster;
    this.#group = group;
    this.#chooser = chooser;
  }

  get #needed(): number {
    const { queue, settings } = this.#cluster;
    return queue.connectionsNeeded(settings.concurrency);
  }

  /** When all nodes are set aside, all are tried. */
  get #wanted(): number {
    return this.#group.allAside ? Infinity : this.#needed + this.#hedges;
  }

  get #share(): number {
    return Math.ceil(this.#needed / this.#ring.size);
  }

  demandOn(member: Member<T>): Demand | undefined {
    if (member.links.supplier.ring === undefined) return undefined;
    return { connections: member.isUsable ? this.#share : 0, queue: this.#cluster.queue };
  }

  /** Call when the queue or a node has changed. */
  update(): void {
    const ring = this.#ring;
    if (this.#needed === 0) return this.#dismissAll();
    while (ring.size < this.#wanted && ring.size < this.#group.size) {
      const member = this.#chooser.findSupplier();
      if (member === undefined) break;
      ring.add(member.links.supplier);
      member.pool.serve();
    }
    if (ring.size === 0) return;
    if (ring.size < this.#group.size && !this.#alarm.isSet) this.#alarm.set(now() + HEDGE_MS);
    if (this.#share <= this.#announced) return;
    this.#announced = this.#share;
    for (let left = ring.size; left > 0 && ring.size > 0; left--) ring.rotate().item.pool.serve();
  }

  /** Lets a node go if it can do no more, or has `delivered` and the rest suffice. Two stay, in case one hangs. */
  review(member: Member<T>, delivered: boolean): void {
    const link = member.links.supplier;
    if (link.ring === undefined) return;
    if (member.canGrow && !(delivered && this.#ring.size > Math.max(this.#wanted, 2))) return;
    this.#dismiss(member);
  }

  stop(): void {
    this.#alarm.clear();
  }

  #dismiss(member: Member<T>): void {
    member.links.supplier.remove();
    this.#chooser.consider(member);
  }

  #dismissAll(): void {
    this.#hedges = this.#announced = 0;
    while (this.#ring.first !== undefined) this.#dismiss(this.#ring.first.item);
  }

  #hedge(): void {
    const { queue } = this.#cluster;
    if (queue.size === 0) return;
    this.#hedges = Math.floor((now() + 1 - queue.since) / HEDGE_MS);
    this.#announced = 0;
    this.#cluster.serve();
  }
}
