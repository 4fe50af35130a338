import { EXCEPTION, Evidence, FAILURE, type Severity, SILENCE, SUCCESS, Tally } from './evidence.js';

/** The log of the odds at which a node is taken for an outlier: chance gets there about once in a hundred million calls. */
const CERTAIN = 18;
const WORST_FIRST = [SILENCE, FAILURE, EXCEPTION] as const;

type BySeverity<Item> = readonly [Item, Item, Item];

/** The outcomes at all of a cluster's nodes, by method. */
export type Tallies = Map<string | undefined, BySeverity<Tally>>;

/** Why a node is an outlier. */
export interface Verdict {
  readonly severity: Severity;
  readonly method: string | undefined;
  /** Whether its peers have come to fail as it did, since this was last asked. */
  isShared(): boolean;
}

/** Compares one node's outcomes with its peers', method by method. Pure: it has no clock and no timer. */
export class OutlierDetector {
  readonly #tallies: Tallies;
  readonly #byMethod = new Map<string | undefined, BySeverity<Evidence>>();
  /** The methods that have gone badly since its last success. Their evidence adds up. */
  readonly #streak = new Map<string | undefined, BySeverity<Evidence>>();

  constructor(tallies: Tallies) {
    this.#tallies = tallies;
  }

  add(method: string | undefined, severity: Severity | typeof SUCCESS): void {
    const evidence = this.#byMethod.get(method) ?? this.#open(method);
    evidence[EXCEPTION].add(severity >= EXCEPTION);
    evidence[FAILURE].add(severity >= FAILURE);
    evidence[SILENCE].add(severity >= SILENCE);
    if (severity !== SUCCESS) this.#streak.set(method, evidence);
    else if (this.#streak.size > 0) this.#streak.clear();
  }

  /** Whether it looks like an outlier by outcomes of this severity or worse, though that is not yet proved. */
  isSuspect(least: Severity): boolean {
    return this.#worst(least, (evidence, severity) => evidence[severity].suspicion()) !== undefined;
  }

  /** Each silence costs a caller its whole deadline, so those are always judged in haste. */
  verdict(least: Severity, hasty: boolean): Verdict | undefined {
    const severity = this.#worst(least, (evidence, each) => {
      // Failing is no worse than raising exceptions unless the peers also succeed more.
      if (each === FAILURE && evidence[EXCEPTION].proof(true) === 0) return 0;
      return evidence[each].proof(hasty || each === SILENCE);
    });
    if (severity === undefined) return undefined;
    const cases = [...this.#streak].map(([method, evidence]) => ({ method, evidence: evidence[severity] }));
    const { method, evidence } = cases.reduce((a, b) => (b.evidence.suspicion() > a.evidence.suspicion() ? b : a));
    let seen = evidence.peers;
    const isShared = (): boolean => {
      const lately = evidence.peers.since(seen);
      seen = evidence.peers;
      return lately.bad >= 2 && lately.rate >= 0.5;
    };
    return { severity, method, isShared };
  }

  /** Drops all that has been held against the node. */
  forgive(): void {
    this.#streak.clear();
    for (const evidence of this.#byMethod.values()) for (const each of evidence) each.close();
  }

  #worst(least: Severity, weigh: (evidence: BySeverity<Evidence>, severity: Severity) => number): Severity | undefined {
    return WORST_FIRST.find((severity) => {
      let logOdds = 0;
      for (const evidence of this.#streak.values()) logOdds += weigh(evidence, severity);
      return severity >= least && logOdds >= CERTAIN;
    });
  }

  #open(method: string | undefined): BySeverity<Evidence> {
    const all = this.#tallies.get(method) ?? [new Tally(), new Tally(), new Tally()];
    const evidence = [new Evidence(all[EXCEPTION]), new Evidence(all[FAILURE]), new Evidence(all[SILENCE])] as const;
    this.#tallies.set(method, all);
    this.#byMethod.set(method, evidence);
    return evidence;
  }
}
