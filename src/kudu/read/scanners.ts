import { now } from '../../base/time.js';
import type { Operation } from '../../driver/operation.js';
import type { Tablet } from '../routing/table.js';
import type { Scanner } from './scanner.js';

const KIB = 1024;
/** However many tablets are merged, each is asked for at least this much at a time. */
const LEAST_BATCH_BYTES = 16 * KIB;
const LARGEST_BATCH_BYTES = 4096 * KIB;
/** Each batch of a tablet is this many times all before it, so that a large one takes few round trips. */
const BATCH_GROWTH = 3;
/** A server that answers this soon is near. Small batches then cost no time, and they spare caches and the collector. */
const NEAR_MS = 5;
const NEAR_BATCH_BYTES = 1024 * KIB;
const MOST_OPEN_GROUPS = 128;
/** With a limit, later groups may never be needed. Each that falls short lets this many times more be opened. */
const WIDTH_GROWTH = 4;

/** How far a read runs ahead of its reader. */
export interface Pace {
  readonly firstBatchBytes: number;
  readonly aheadBytes: number;
}

export const STREAM_PACE: Pace = { firstBatchBytes: 128 * KIB, aheadBytes: 8192 * KIB };
/** For a read whose rows are all kept anyway. */
export const ARRAY_PACE: Pace = { firstBatchBytes: 256 * KIB, aheadBytes: 32_768 * KIB };
/** A server sets aside twice what is asked for. */
export const ONE_ROW_PACE: Pace = { firstBatchBytes: 64, aheadBytes: 0 };

/** The scanners of a read, group by group: the group being read, and those that are fetched ahead of it. */
export class Scanners {
  /** The first is being read. */
  readonly groups: Scanner[][] = [];
  readonly #tablets: readonly (readonly Tablet[])[];
  readonly #scannerFor: (tablet: Tablet) => Scanner;
  readonly #pace: Pace;
  #opened = 0;
  #width: number;
  /** The most that a tablet has given. Tablets of one table tend to be alike. */
  #largestBytes = 0;
  /** What the reader has got through. One that may stop after a few rows is not run far ahead of. */
  #takenBytes = 0;
  /** Set when the first batch has come. */
  #isNear: boolean | undefined = undefined;
  #priority: Operation['priority'];

  constructor(tablets: Tablet[][], scannerFor: (tablet: Tablet) => Scanner, pace: Pace, hasLimit: boolean) {
    this.#tablets = tablets;
    this.#scannerFor = scannerFor;
    this.#pace = pace;
    this.#width = hasLimit ? 1 : MOST_OPEN_GROUPS;
  }

  get finished(): boolean {
    return this.groups.length === 0 && this.#opened === this.#tablets.length;
  }

  /** Waits for a batch from each scanner of the first group that has no rows at hand. */
  async fill(operation: Operation): Promise<void> {
    this.#priority = operation.priority;
    const group = this.groups[0] ?? this.#openNext() ?? [];
    const began = now();
    let isAhead = false;
    for (const scanner of group) {
      if (scanner.blocks.length > 0 || scanner.exhausted) continue;
      const fetched = scanner.fetch(operation, this.#batchBytes(scanner, group));
      if (!isAhead) this.#fetchAhead();
      isAhead = true;
      await fetched;
      this.#isNear ??= now() - began < NEAR_MS;
    }
  }

  /** Drops the first group's scanners that have given all their rows, and the group with its last. */
  tidy(): void {
    const [group] = this.groups;
    if (group === undefined) return;
    for (const { receivedBytes } of group) this.#largestBytes = Math.max(this.#largestBytes, receivedBytes);
    const left = group.filter(({ exhausted, blocks }) => !exhausted || blocks.length > 0);
    this.groups[0] = left;
    if (left.length > 0) return;
    this.groups.shift();
    this.#width = Math.min(this.#width * WIDTH_GROWTH, MOST_OPEN_GROUPS);
  }

  /** The reader has taken about this much. */
  advance(bytes: number): void {
    this.#takenBytes += bytes;
    this.#fetchAhead();
  }

  /** Gives what room there is to the scanners that will be read soonest. */
  readonly #fetchAhead = (): void => {
    let room = this.#pace.aheadBytes;
    for (let at = 0; room > 0 && at < this.#width; at++) {
      const group = this.groups[at] ?? this.#openNext();
      if (group === undefined) return;
      const enough = Math.min(this.#shareOf(group), this.#pace.firstBatchBytes + this.#takenBytes);
      for (const scanner of group) {
        const bytes = this.#batchBytes(scanner, group);
        if (scanner.heldBytes <= enough && !scanner.fetchAhead(bytes, this.#priority, this.#fetchAhead)) return;
        room -= scanner.heldBytes;
      }
    }
  };

  async close(): Promise<void> {
    this.#opened = this.#tablets.length;
    await Promise.all(this.groups.splice(0).flatMap((group) => group.map((scanner) => scanner.close())));
  }

  #openNext(): Scanner[] | undefined {
    const group = this.#tablets[this.#opened]?.map(this.#scannerFor);
    if (group === undefined) return undefined;
    this.#opened++;
    this.groups.push(group);
    return group;
  }

  /** A scanner may hold this much, and have as much again on its way. */
  #shareOf(group: readonly Scanner[]): number {
    const share = Math.floor(this.#pace.aheadBytes / 2 / group.length);
    return Math.min(Math.max(share, LEAST_BATCH_BYTES), this.#isNear ? NEAR_BATCH_BYTES : LARGEST_BATCH_BYTES);
  }

  #batchBytes({ receivedBytes }: Scanner, group: readonly Scanner[]): number {
    // A little more than the rest of a like tablet, so that one batch ends it.
    const likelyLeft = Math.ceil(this.#largestBytes * 1.125) - receivedBytes;
    const wanted = likelyLeft > 0 ? likelyLeft : receivedBytes * BATCH_GROWTH;
    return Math.min(Math.max(wanted, this.#pace.firstBatchBytes), this.#shareOf(group));
  }
}
