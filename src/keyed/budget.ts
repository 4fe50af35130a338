import { Ring } from '../base/ring.js';
import { now } from '../base/time.js';
import type { Slot } from '../pool/stock.js';
import type { Entry } from './entry.js';

/**
 * Shares `maxTotal` places among the keys. A free place goes to the claiming key that has the fewest, and equals take
 * turns. While any key claims, idle connections are closed for it, and busy keys give up what is beyond their share.
 */
export class Budget<T> {
  maxTotal: number;
  /** Places taken or reserved, and how many of those are being closed. */
  taken = 0;
  #beingClosed = 0;
  #wanted = 0;
  /** Keys that wait for a place, by how many they have. */
  readonly #claims: Ring<Entry<T>>[] = [];
  /** Keys that may have an idle connection, the longest unused first. */
  readonly #idle = new Ring<Entry<T>>();

  /** Keys that hold a place. */
  readonly holders = new Set<Entry<T>>();

  constructor(maxTotal: number) {
    this.maxTotal = maxTotal;
  }

  /** A key that claimed now would get a place without waiting for a lease to end. */
  get hasRoom(): boolean {
    return this.#wanted < this.maxTotal - this.taken + this.#beingClosed + this.#idle.size;
  }

  /** Places that will be free once those being closed are. Negative after `maxTotal` has been lowered. */
  get #coming(): number {
    return this.maxTotal - this.taken + this.#beingClosed;
  }

  /** Whether `share` has anything to do. */
  get isContested(): boolean {
    return this.#wanted > 0 || this.#coming < 0;
  }

  /** Brings the sums up to date with one key. */
  count(entry: Entry<T>): void {
    const { places, beingClosed } = entry.pool;
    if (places === entry.places && beingClosed === entry.beingClosed) return;
    this.#setPlaces(entry, places);
    this.#beingClosed += beingClosed - entry.beingClosed;
    entry.beingClosed = beingClosed;
  }

  /** Says how many of `count` connects a key may start. It claims places for the rest. */
  permit(entry: Entry<T>, count: number): number {
    const { pool, links } = entry;
    this.count(entry);
    this.taken -= entry.reserved;
    const free = this.maxTotal - this.taken;
    const isAlone = this.#wanted === entry.wanted;
    const allowed = Math.max(0, Math.min(count, free, isAlone ? free : entry.reserved));
    entry.reserved = 0;
    if (allowed > 0) this.#setPlaces(entry, entry.places + allowed);
    this.#claim(entry, count - allowed);
    links.idle.remove();
    if (pool.queue.size === 0 && pool.expendable?.leases === 0) this.#idle.add(links.idle);
    return allowed;
  }

  /** Gives free places to the keys that claim them, and closes idle connections to free more. */
  share(): void {
    while (this.#wanted > 0 && this.taken < this.maxTotal) {
      const entry = this.#neediest()?.first?.item as Entry<T>;
      entry.reserved++;
      this.taken++;
      this.#claim(entry, entry.wanted - 1);
      entry.pool.serve();
    }
    while (this.#wanted > this.#coming && this.#idle.first !== undefined) {
      const entry = this.#idle.first.item;
      const slot = entry.pool.expendable;
      if (slot?.leases === 0 && entry.pool.queue.size === 0) this.#close(entry, slot);
      else entry.links.idle.remove();
    }
  }

  /** Takes a connection from a key that has callers of its own, before they get it, if another has the better claim. */
  reclaim(entry: Entry<T>): void {
    const claims = this.#neediest();
    if (this.#coming >= (claims?.size ?? 0)) return;
    const slot = entry.pool.expendable;
    // One that has served nobody stays, or keys could pass a place round for ever.
    if (slot === undefined || slot.uses === 0) return;
    const least = claims?.first?.item.share ?? Infinity;
    // A turn lasts as long as the connect did, so that at most half the time goes to connecting.
    const hasHadTurn = least === 0 && now() - slot.openedAt >= slot.connectMs;
    if (this.#coming < 0 || entry.share >= least + 2 || hasHadTurn) this.#close(entry, slot);
  }

  #setPlaces(entry: Entry<T>, places: number): void {
    this.taken += places - entry.places;
    entry.places = places;
    if (places > 0) this.holders.add(entry);
    else this.holders.delete(entry);
  }

  #close(entry: Entry<T>, slot: Slot<T>): void {
    entry.pool.retire(slot, 'surplus');
    this.count(entry);
  }

  #neediest(): Ring<Entry<T>> | undefined {
    return this.#claims.find((claims) => claims.size > 0);
  }

  #claim(entry: Entry<T>, wanted: number): void {
    this.#wanted += wanted - entry.wanted;
    entry.wanted = wanted;
    if (wanted === 0) return entry.links.claim.remove();
    while (this.#claims.length <= entry.share) this.#claims.push(new Ring());
    this.#claims[entry.share]?.add(entry.links.claim);
  }
}
