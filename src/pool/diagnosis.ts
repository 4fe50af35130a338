import { messageOf } from '../base/errors.js';
import type { PoolStats } from './types.js';

/** The most places of borrowing that a time-out shows. */
const SHOWN_STACKS = 3;

/** What a time-out can add to the counts. */
export interface Diagnosis {
  longestLeaseMs: number;
  validating: number;
  connectFailure: unknown;
  /** The last ticket given out before a lease last came back. */
  returnTicket: number;
  /** Where the holders borrowed, with `captureStacks`. */
  stacks: Error[];
  /** A further fact, from whatever the pool is part of. */
  note?: string | undefined;
}

/** A pool's state in words, for those who time out. */
export class Explanation {
  readonly cause: unknown;
  readonly #facts: string;
  readonly #diagnosis: Diagnosis;
  /** Only the end of a lease could have served a caller. */
  readonly #exhausted: boolean;
  #holders: string | undefined;

  constructor({ active, limit, waiting, creating }: PoolStats, diagnosis: Diagnosis) {
    const { longestLeaseMs, validating, connectFailure, note } = diagnosis;
    const facts = [
      `${active} of ${limit} in use, ${waiting} waiting`,
      note,
      creating > 0 && `${creating} connecting`,
      validating > 0 && `${validating} being validated`,
      longestLeaseMs >= 1000 && `the longest lease is ${Math.round(longestLeaseMs / 1000)} s old`,
      connectFailure !== undefined && `the last connect failed: ${messageOf(connectFailure)}`,
    ];
    this.cause = connectFailure;
    this.#facts = facts.filter(Boolean).join('; ');
    this.#diagnosis = diagnosis;
    this.#exhausted = (active >= limit || note !== undefined) && creating + validating === 0;
  }

  /** Whether no lease came back while the caller with this ticket waited. */
  isStalled(ticket: number): boolean {
    return this.#exhausted && ticket > this.#diagnosis.returnTicket;
  }

  /** Where the holders borrowed, each place once. Empty without `captureStacks`. */
  get holders(): string {
    this.#holders ??= [...new Set(this.#diagnosis.stacks.map(({ stack }) => stack))].slice(0, SHOWN_STACKS).join('\n');
    return this.#holders;
  }

  describe(ticket: number): string {
    if (!this.isStalled(ticket)) return `(${this.#facts})`;
    const where = this.holders === '' ? '; captureStacks would show where they borrowed' : `:\n${this.holders}`;
    return `(${this.#facts}). No lease came back meanwhile, so the holders may be waiting on this same pool${where}`;
  }
}

/** One diagnosis of many pools. */
export function combine(parts: readonly Diagnosis[]): Diagnosis {
  return {
    longestLeaseMs: parts.reduce((most, part) => Math.max(most, part.longestLeaseMs), 0),
    validating: parts.reduce((total, part) => total + part.validating, 0),
    connectFailure: parts.find((part) => part.connectFailure !== undefined)?.connectFailure,
    returnTicket: parts.reduce((last, part) => Math.max(last, part.returnTicket), 0),
    stacks: parts.flatMap((part) => part.stacks),
  };
}
