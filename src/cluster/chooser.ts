import { now } from '../base/time.js';
import type { Loan } from '../pool/loan.js';
import type { Borrow } from '../pool/queue.js';
import { NOISE_MS } from './health.js';
import type { Member } from './member.js';

/** Nodes within this factor of the fastest count as equal, so that they share the load. */
const TOLERANCE = 2;
/** A slow node that has been passed over for this long, and this many callers, is measured again. */
const RETRY_AFTER_MS = 1000;
const RETRY_AFTER_CALLERS = 500;
/** Judging a node is left to a better kind of call if one was seen within this many callers. */
const BETTER_WITHIN_CALLERS = 100;

/** Sends each caller to the node likely to answer soonest. */
export class Chooser<T> {
  #served = 0;
  #repeatableAt = -Infinity;
  #answerableAt = -Infinity;

  take(members: readonly Member<T>[], request: Borrow, since: number | undefined): Loan<T> | undefined {
    let anyReady = false;
    let allAside = true;
    for (const { pool, health } of members) {
      anyReady ||= pool.hasHeadroom || pool.ready(request) !== undefined;
      allAside &&= health.aside;
    }
    if (!anyReady) return undefined;
    if (request.repeatable) this.#repeatableAt = this.#served;
    if (!request.oneway) this.#answerableAt = this.#served;
    const mayProbe =
      request.repeatable || (this.#tells(request) && this.#served - this.#repeatableAt > BETTER_WITHIN_CALLERS);
    const time = now();
    let fastest = Infinity;
    for (const member of members) if (!member.health.aside) fastest = Math.min(fastest, this.#latency(member, time));

    let chosen: Member<T> | undefined;
    let chosenCost = Infinity;
    let unready: Member<T> | undefined;
    let unreadyCost = Infinity;
    for (const member of members) {
      const { pool, health } = member;
      let cost = pool.leases + 1;
      if (!allAside) {
        if (health.aside ? !(health.probeDue && mayProbe && !pool.down) : pool.leases >= health.allowance) continue;
        const slowness = this.#latency(member, time) / fastest;
        // Squared, or a slow node would still get a steady share of callers who could have been served sooner.
        if (slowness >= TOLERANCE) cost *= slowness * slowness;
        if (health.aside || this.#isForgotten(member, time)) cost = 0;
      }
      // Among equals, the one that has waited longest for a turn.
      cost += member.chosenAt / (this.#served + 1) / 2;
      // Callers who asked for this very node, and came first, go first.
      if (pool.queue.size > 0 && pool.queue.since <= (since ?? Infinity)) continue;
      if (cost < chosenCost && pool.ready(request) !== undefined) [chosen, chosenCost] = [member, cost];
      else if (cost < unreadyCost && cost < chosenCost && pool.hasHeadroom) [unready, unreadyCost] = [member, cost];
    }
    const loan = chosen === undefined ? undefined : this.#lend(chosen, request, since, time);
    // Connecting holds up nobody: the better node gets ready for a later caller.
    if (unreadyCost < chosenCost && (loan !== undefined || unready?.health.aside)) unready?.pool.prepareSpare();
    return loan;
  }

  #lend(member: Member<T>, request: Borrow, since: number | undefined, time: number): Loan<T> | undefined {
    const { pool, health } = member;
    const wasFree = pool.leases === 0;
    const tells = this.#tells(request);
    const loan = pool.take(request, since);
    if (loan === undefined) return undefined;
    if (wasFree) member.progressAt = time;
    member.chosenAt = ++this.#served;
    if (!tells) member.ignored.add(loan);
    else if (health.probeDue) [health.probeDue, member.probe] = [false, loan];
    return loan;
  }

  /** A oneway call is taken as evidence only where there is no other. */
  #tells({ oneway }: Borrow): boolean {
    return !oneway || this.#served - this.#answerableAt > BETTER_WITHIN_CALLERS;
  }

  /** A node that sits on its leases is at least as slow as its silence is long. */
  #latency({ pool, health, progressAt }: Member<T>, time: number): number {
    return pool.leases > 0 ? Math.max(health.latencyMs, time - progressAt + NOISE_MS) : health.latencyMs;
  }

  #isForgotten({ pool, progressAt, chosenAt }: Member<T>, time: number): boolean {
    return this.#served - chosenAt > RETRY_AFTER_CALLERS && time - progressAt > RETRY_AFTER_MS && pool.leases === 0;
  }
}
