import { Alarm, backoffMs, now } from '../base/time.js';
import type { Outcome } from '../pool/loan.js';
import { EXCEPTION, FAILURE, type Severity, SILENCE, SUCCESS } from './evidence.js';
import { OutlierDetector, type Tallies, type Verdict } from './outliers.js';

const FIRST_REST_MS = 250;
const LONGEST_REST_MS = 2000;
/** The longest that a suspect waits for a peer's next outcome. */
const PAUSE_MS = 100;
/** Answers after which a restored node is trusted in full. */
const PROBATION_ANSWERS = 50;
/** Validations that time out in a row, or calls that go badly in a row, before that counts for anything. */
const STREAK = 3;
/** Differences below this are the event loop's noise, not the nodes'. */
export const NOISE_MS = 0.5;
/** The most that one lease can raise a node's latency. */
const STEEPEST_RISE = 1.3;

const SEVERITIES = {
  success: SUCCESS,
  exception: EXCEPTION,
  failure: FAILURE,
  timeout: SILENCE,
  lost: SILENCE,
} as const;
const COMPLAINTS = ['fail or raise exceptions', 'fail', 'time out or lose their connection'] as const;

/** What the nodes of one cluster know of each other. */
export class HealthGroup {
  size = 0;
  aside = 0;
  /** When any of them last answered. */
  answeredAt = -Infinity;
  readonly tallies: Tallies = new Map();
  /** Those whose verdict waits for their peers' outcomes. */
  readonly suspects = new Set<Health>();

  get allAside(): boolean {
    return this.aside === this.size;
  }
}

export interface HealthOwner {
  setAside(cause: unknown): void;
  restored(): void;
  /** The node may take a caller that it could not before. */
  changed(): void;
}

/** Whether one node should be given callers, and how soon it answers. */
export class Health {
  aside = false;
  /** Set aside, but rested enough to be given one call. */
  probeDue = false;
  /** How long its successes take. Slow to rise and quick to fall: a node that looks slow gets few chances to show otherwise. */
  latencyMs = NOISE_MS;
  /** Leases that it may carry: low after a restore, and one more with each answer. */
  #allowance = Infinity;
  /** A suspect takes one call at a time, each after a peer has ended one, or by failing fast it could empty the queue. */
  #restraint: 'oneCall' | 'paused' | undefined;
  readonly #group: HealthGroup;
  readonly #owner: HealthOwner;
  readonly #detector: OutlierDetector;
  readonly #alarm = new Alarm(() => this.#wake());
  #verdict: Verdict | undefined;
  #asideAt = 0;
  #refusing = false;
  #rests = 0;
  #probation = 0;
  #badInARow = 0;
  #hungValidations = 0;
  #timedOutAt = -Infinity;
  #left = false;

  constructor(group: HealthGroup, owner: HealthOwner) {
    this.#group = group;
    this.#owner = owner;
    this.#detector = new OutlierDetector(group.tallies);
    group.size++;
  }

  /** Its last few calls went badly, so its speed and its light load say nothing for it. */
  get failing(): boolean {
    return this.#badInARow >= STREAK;
  }

  /** How many calls it may have under way, unless it is set aside. */
  get allowance(): number {
    return this.#restraint === undefined ? this.#allowance : this.#restraint === 'paused' ? 0 : 1;
  }

  /** A lone node is never judged. */
  get #isJudged(): boolean {
    return this.#group.size > 1 && !this.#left;
  }

  /** Takes the outcome of a lease that began at `since`, beside which `leases` are out. */
  report(outcome: Outcome | 'lost', method: string | undefined, since: number, time: number, leases: number): void {
    if (!this.#isJudged) return;
    if (outcome === 'none' || (outcome === 'timeout' && this.#mayBeOurStall(since, time))) {
      if (this.aside && since > this.#asideAt) this.#rest();
      return;
    }
    const severity = SEVERITIES[outcome];
    this.#badInARow = severity === SUCCESS ? 0 : this.#badInARow + 1;
    if (severity === SUCCESS) this.#noteSpeed(time - since);
    if (severity !== SILENCE) this.#noteAnswer(time);
    if (this.aside) {
      if (since > this.#asideAt) this.#probed(severity, leases);
      return;
    }
    const { suspects } = this.#group;
    this.#detector.add(method, severity);
    if (severity === SUCCESS && suspects.size === 0) return;
    // A copy, since a node that is let go on may take a call and end it.
    for (const suspect of Array.from(suspects)) if (suspect !== this) suspect.#judge(false);
    this.#judge(true);
  }

  /** A connect proves nothing about a frozen node, but it is the cure for one that was refusing. */
  connected(leases: number): void {
    if (this.aside && this.#refusing) this.#restore(leases + 1);
  }

  /** A connect failed, and the node has no connection. */
  refused(cause: unknown): void {
    if (!this.#isJudged) return;
    this.#setAside(cause);
    this.#refusing = true;
  }

  validationTimedOut(cause: unknown, since: number): void {
    const othersAnswer = this.#group.answeredAt > since;
    if (this.#isJudged && ++this.#hungValidations >= STREAK && othersAnswer) this.#setAside(cause);
  }

  /** Trusts the node again at once. */
  forgive(): void {
    if (this.aside) this.#restore(Infinity);
    this.#detector.forgive();
    this.#clearSuspicion();
    this.#allowance = Infinity;
    this.#probation = this.#rests = 0;
  }

  /** The node is no longer part of the cluster. */
  leave(): void {
    if (this.#left) return;
    this.#left = true;
    this.#group.size--;
    if (this.aside) this.#group.aside--;
    this.#clearSuspicion();
    this.#alarm.clear();
    this.probeDue = false;
  }

  /** Time-outs that were under way together count once, unless some node was heard from late in their wait. */
  #mayBeOurStall(since: number, time: number): boolean {
    const isRepeat = since < this.#timedOutAt && this.#group.answeredAt < (since + time) / 2;
    if (!isRepeat) this.#timedOutAt = time;
    return isRepeat;
  }

  #noteSpeed(tookMs: number): void {
    const sample = tookMs + NOISE_MS;
    this.latencyMs = Math.min((this.latencyMs + sample) / 2, this.latencyMs * STEEPEST_RISE, sample * 2);
  }

  #noteAnswer(time: number): void {
    this.#group.answeredAt = time;
    this.#hungValidations = 0;
    if (this.#probation === 0 || this.aside) return;
    this.#allowance++;
    if (--this.#probation === 0) [this.#allowance, this.#rests] = [Infinity, 0];
  }

  #judge(afterOwnCall: boolean): void {
    if (this.aside) return;
    const group = this.#group;
    // Declared exceptions may be the callers' doing, so they never set aside more than half the nodes.
    const least: Severity = 2 * (group.aside + 1) <= group.size ? EXCEPTION : FAILURE;
    const { allowance } = this;
    if (!this.#detector.isSuspect(least)) this.#clearSuspicion();
    else {
      const verdict = this.#detector.verdict(least, this.#probation > 0);
      if (verdict !== undefined) return this.#convict(verdict);
      group.suspects.add(this);
      const hasPeers = group.size - group.aside > 1;
      this.#restraint = !hasPeers ? undefined : afterOwnCall ? 'paused' : 'oneCall';
      if (this.#restraint === 'paused') this.#alarm.set(now() + PAUSE_MS);
    }
    if (this.allowance > allowance) this.#owner.changed();
  }

  #clearSuspicion(): void {
    this.#group.suspects.delete(this);
    this.#restraint = undefined;
  }

  /** The cause quotes no error of a call, which may hold private text. */
  #convict(verdict: Verdict): void {
    const calls = verdict.method === undefined ? 'its leases' : `its calls of ${verdict.method}`;
    this.#setAside(new Error(`${calls} ${COMPLAINTS[verdict.severity]} far more often than the other nodes'`));
    this.#verdict = verdict;
  }

  #setAside(cause: unknown): void {
    if (this.aside) return;
    this.aside = true;
    this.#group.aside++;
    this.#asideAt = now();
    this.#verdict = undefined;
    this.#refusing = false;
    this.#clearSuspicion();
    this.#alarm.clear();
    this.#rest();
    this.#owner.setAside(cause);
  }

  #probed(severity: Severity | typeof SUCCESS, leases: number): void {
    if (severity < (this.#verdict?.severity ?? FAILURE)) this.#restore(leases + 1);
    else if (this.#verdict?.isShared()) this.forgive();
    else this.#rest();
  }

  /** Holds off the next probe, for longer each time. */
  #rest(): void {
    if (this.#alarm.isSet || this.probeDue) return;
    this.#alarm.set(now() + backoffMs(++this.#rests, FIRST_REST_MS, LONGEST_REST_MS));
  }

  #wake(): void {
    if (this.#restraint === 'paused') this.#restraint = 'oneCall';
    this.probeDue = this.aside;
    this.#owner.changed();
  }

  #restore(allowance: number): void {
    this.#alarm.clear();
    this.#detector.forgive();
    this.aside = this.probeDue = false;
    this.#group.aside--;
    this.#allowance = allowance;
    this.#probation = PROBATION_ANSWERS;
    this.#hungValidations = 0;
    this.#owner.restored();
  }
}
