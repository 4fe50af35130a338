import { backoffMs, later, type Timer } from '../base/time.js';

/** Failures in a row that set a node aside. */
const STRIKES = 3;
const FIRST_REST_MS = 250;
const LONGEST_REST_MS = 2000;
/** Answers after which a restored node is trusted in full. */
const PROBATION_ANSWERS = 50;
/** Differences below this are the event loop's noise, not the nodes'. */
export const NOISE_MS = 0.5;
/** The most that one lease can raise a node's latency. */
const STEEPEST_RISE = 1.3;

export interface HealthOwner {
  setAside(cause: unknown): void;
  restored(): void;
  probeDue(): void;
}

/** Whether one node answers, and how soon. */
export class Health {
  aside = false;
  /** Set aside, but rested enough to be given one call. */
  probeDue = false;
  /** Leases that it may carry: low after a restore, and one more with each answer. */
  allowance = Infinity;
  /** How long its leases last. Slow to rise and quick to fall: a node that looks slow gets few chances to show otherwise. */
  latencyMs = NOISE_MS;
  readonly #owner: HealthOwner;
  #strikes = 0;
  #rests = 0;
  #probation = 0;
  #refusing = false;
  #timer: Timer | undefined;

  constructor(owner: HealthOwner) {
    this.#owner = owner;
  }

  answered(heldMs: number, leases: number): void {
    const sample = heldMs + NOISE_MS;
    this.latencyMs = Math.min((this.latencyMs + sample) / 2, this.latencyMs * STEEPEST_RISE, sample * 2);
    this.#strikes = 0;
    if (this.aside) this.#restore(leases);
    else if (this.#probation > 0) {
      this.allowance++;
      if (--this.#probation === 0) [this.allowance, this.#rests] = [Infinity, 0];
    }
  }

  /** A connect proves nothing about a frozen node, but it is the cure for one that was refusing. */
  connected(leases: number): void {
    if (this.aside && this.#refusing) this.#restore(leases);
  }

  connectFailed(cause: unknown, hasConnections: boolean): void {
    // A node at its connection limit still serves on those that are open.
    if (hasConnections) return;
    this.failed(cause, STRIKES);
    this.#refusing = true;
  }

  failed(cause: unknown, strikes = 1): void {
    this.#strikes += strikes;
    if (this.aside || this.#strikes < STRIKES) return;
    this.aside = true;
    this.#refusing = false;
    this.#owner.setAside(cause);
    this.rest();
  }

  /** Holds off the next probe, for longer each time. */
  rest(): void {
    this.stop();
    this.#timer = later(backoffMs(++this.#rests, FIRST_REST_MS, LONGEST_REST_MS), () => {
      this.probeDue = true;
      this.#owner.probeDue();
    });
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.probeDue = false;
  }

  #restore(leases: number): void {
    this.stop();
    this.aside = false;
    this.allowance = leases + 1;
    this.#probation = PROBATION_ANSWERS;
    this.#strikes = STRIKES - 1;
    this.#owner.restored();
  }
}
