import { Ring } from '../base/ring.js';
import { now } from '../base/time.js';
import type { Loan } from '../pool/loan.js';
import { precedes } from '../pool/queue.js';
import type { Slot } from '../pool/stock.js';
import type { Borrow, Waiter } from '../pool/waiter.js';
import { NOISE_MS } from './health.js';
import type { Member } from './member.js';

/** How many nodes one choice compares. The next choice looks at the next ones. */
const SAMPLE = 4;
/** Among many nodes each look misses the processor's cache, and two choices balance nearly as well. */
const MANY = 32;
const SAMPLE_OF_MANY = 2;
/** Nodes within this factor of each other count as equally fast, so that they share the load. */
const TOLERANCE = 2;
/** A slow node that has been passed over for this long, and this many callers, is measured again. */
const RETRY_AFTER_MS = 1000;
const RETRY_AFTER_CALLERS = 500;
/** Probing a node is left to a better kind of call if one was seen within this many callers. */
const BETTER_WITHIN_CALLERS = 100;
/** Light traffic is spread over this many nodes at once, and then over one more for each so many callers. */
const QUICK_SPREAD = 16;
const CALLERS_PER_SPREAD = 100;

/** Sends each caller to a node likely to answer soon, at a cost that does not grow with the number of nodes. */
export class Chooser<T> {
  /** Nodes that may have a connection ready, and those that may have room for another. They leave when found not to. */
  readonly #vacant = new Ring<Member<T>>();
  readonly #roomy = new Ring<Member<T>>();
  /** Nodes from `vacant` whose connection must be validated first, which is asked for only where one is needed. */
  readonly #stale = new Ring<Member<T>>();
  readonly #probesDue = new Ring<Member<T>>();
  #served = 0;
  #repeatableAt = -Infinity;
  #answerableAt = -Infinity;
  #spreadAt = 0;

  /** Call whenever a node may have become a candidate. */
  consider(member: Member<T>): void {
    const { pool, health, links } = member;
    if (health.probeDue) this.#probesDue.add(links.probe);
    if (!member.isUsable) return;
    if (pool.hasVacancy) this.#vacant.add(links.vacant);
    if (pool.hasHeadroom) this.#roomy.add(links.roomy);
  }

  find(request: Borrow, waiter: Waiter<T> | undefined): Slot<T> | undefined {
    if (request.repeatable) this.#repeatableAt = this.#served;
    if (!request.oneway) this.#answerableAt = this.#served;
    const probe = this.#probesDue.size > 0 ? this.#findProbe(request, waiter) : undefined;
    if (probe !== undefined) return probe;
    const accepts = (member: Member<T>): boolean =>
      mayTake(member, waiter) && (!request.exclusive || member.pool.find(request) !== undefined);
    for (;;) {
      const member = this.#best(this.#vacant, isVacant, accepts);
      const slot = member?.pool.find(request);
      if (member === undefined || slot !== undefined) return slot;
      this.#stale.add(member.links.vacant);
    }
  }

  /** The best node that could open or validate a connection for the queue, and is not doing so yet. */
  findSupplier(): Member<T> | undefined {
    return this.#best(this.#stale, canSupply) ?? this.#best(this.#roomy, canSupply);
  }

  /** A caller who asked for no node has been given this one. */
  chose(member: Member<T>, { request, line, since }: Loan<T>): void {
    const { health } = member;
    const probe = this.#probesDue.first?.item;
    if (probe?.health.probeDue && !probe.pool.down && probe !== member) probe.pool.prepareSpare();
    // For a queue, the suppliers open what is needed.
    if (line === undefined) this.#prepareBetter(member, since);
    member.chosenAt = ++this.#served;
    if (!health.probeDue) return;
    health.probeDue = false;
    // Where all calls are oneway, nothing could ever speak for the node.
    if (request.oneway && this.#isOnlyOneway) health.forgive();
  }

  get #isOnlyOneway(): boolean {
    return this.#served - this.#answerableAt > BETTER_WITHIN_CALLERS;
  }

  #findProbe(request: Borrow, waiter: Waiter<T> | undefined): Slot<T> | undefined {
    const link = this.#probesDue.rotate();
    const { pool, health } = link.item;
    if (!health.probeDue) {
      link.remove();
      return undefined;
    }
    const isBest = this.#served - this.#repeatableAt > BETTER_WITHIN_CALLERS && (!request.oneway || this.#isOnlyOneway);
    if (!(request.repeatable || isBest) || pool.down || !mayTake(link.item, waiter)) return undefined;
    return pool.find(request);
  }

  /** Connecting holds up nobody: a node that would have done better gets ready for a later caller. */
  #prepareBetter(chosen: Member<T>, time: number): void {
    if (this.#roomy.size === 0) return;
    const other = this.#roomy.rotate().item;
    if (other === chosen || other.links.vacant.ring === this.#vacant || !other.canGrow) return;
    // The chosen node is compared as it was, without the lease that it has just been given.
    const order = this.#compare(other, chosen, time, chosen.inFlight - 1);
    if (order > 0 || (order === 0 && other.chosenAt > chosen.chosenAt)) return;
    if (order === 0 && this.#vacant.size >= QUICK_SPREAD && this.#served - this.#spreadAt < CALLERS_PER_SPREAD) return;
    this.#spreadAt = this.#served;
    other.pool.prepareSpare();
  }

  /** The best of the next few nodes in a ring. Among equals, the one that has waited longest for a turn. */
  #best(ring: Ring<Member<T>>, belongs: Test<T>, accepts?: Test<T>): Member<T> | undefined {
    let best: Member<T> | undefined;
    let time: number | undefined;
    const sample = ring.size < MANY ? SAMPLE : SAMPLE_OF_MANY;
    for (let left = ring.size, seen = 0; left > 0 && seen < sample; left--) {
      const link = ring.rotate();
      const member = link.item;
      if (!belongs(member)) link.remove();
      else if (accepts === undefined || accepts(member)) {
        seen++;
        if (best === undefined) best = member;
        else if ((this.#compare(member, best, (time ??= now())) || member.chosenAt - best.chosenAt) < 0) best = member;
      }
    }
    return best;
  }

  /** Negative if `a` would answer sooner than `b`. */
  #compare(a: Member<T>, b: Member<T>, time: number, bInFlight = b.inFlight): number {
    const forgotten = Number(this.#isForgotten(b, time)) - Number(this.#isForgotten(a, time));
    if (forgotten !== 0) return forgotten;
    const aLoad = 1 + Math.max(a.inFlight, a.health.failing ? bInFlight : 0);
    const bLoad = 1 + Math.max(bInFlight, b.health.failing ? a.inFlight : 0);
    const slowness = latency(a, b, time) / latency(b, a, time);
    // Squared, or a slow node would still get a steady share of callers who could have been served sooner.
    return (slowness >= TOLERANCE || slowness <= 1 / TOLERANCE ? aLoad * slowness * slowness : aLoad) - bLoad;
  }

  #isForgotten({ inFlight, progressAt, chosenAt, pool }: Member<T>, time: number): boolean {
    const isPassedOver = this.#served - chosenAt > RETRY_AFTER_CALLERS && time - progressAt > RETRY_AFTER_MS;
    return isPassedOver && inFlight === 0 && pool.size > 0;
  }
}

type Test<T> = (member: Member<T>) => boolean;

function isVacant<T>(member: Member<T>): boolean {
  return member.pool.hasVacancy && member.isUsable;
}

function canSupply<T>(member: Member<T>): boolean {
  return member.canGrow && member.links.supplier.ring === undefined;
}

/** Callers who asked for this very node go first, unless the cluster's waiter comes before them. */
export function mayTake<T>({ pool }: Member<T>, waiter: Waiter<T> | undefined): boolean {
  const own = pool.queue.next;
  return own === undefined || (waiter !== undefined && precedes(waiter, own));
}

/** A node that sits on its leases is at least as slow as its silence is long, and one that fails is never the faster. */
function latency<T>({ health, inFlight, progressAt }: Member<T>, rival: Member<T>, time: number): number {
  const usualMs = health.failing ? Math.max(health.latencyMs, rival.health.latencyMs) : health.latencyMs;
  return inFlight > 0 ? Math.max(usualMs, time - progressAt + NOISE_MS) : usualMs;
}
