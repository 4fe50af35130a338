/**
 * The kinds of bad outcome, from the mildest. Each is judged together with those that are worse, so a node that times
 * out still stands out among peers that give many exceptions.
 */
export const EXCEPTION = 0;
export const FAILURE = 1;
/** A time-out, or a connection lost in use. */
export const SILENCE = 2;
export type Severity = typeof EXCEPTION | typeof FAILURE | typeof SILENCE;
export const SUCCESS = -1;

/** The peers' history goes back between one and two of these, in calls. */
const HISTORY_CALLS = 1000;
/** Peers are never taken to fail less often than this. */
const LEAST_RATE = 0.0005;
/** Nothing is held against a node until this many calls have gone well at its peers meanwhile. */
const WITNESSES = 3;

/** Calls, and how many of them went badly. */
export class Tally {
  calls: number;
  bad: number;

  constructor(calls = 0, bad = 0) {
    this.calls = calls;
    this.bad = bad;
  }

  since(earlier: Tally): Tally {
    return new Tally(this.calls - earlier.calls, this.bad - earlier.bad);
  }

  get rate(): number {
    return this.calls === 0 ? 0 : this.bad / this.calls;
  }
}

/**
 * The evidence that one node does far worse than its peers, at one method and one severity. It is a sequential
 * likelihood-ratio test, so that it needs few calls where peers never fail and many where they often do.
 */
export class Evidence {
  readonly #all: Tally;
  readonly #own = new Tally();
  /** What the peers' tally was at the last two turns of the history. */
  #older = new Tally();
  #newer = new Tally();
  /** Both tallies as they were before the bad outcome that opened the case. */
  #opening: { own: Tally; peers: Tally } | undefined;

  /** `all` is shared by the cluster's nodes. */
  constructor(all: Tally) {
    this.#all = all;
  }

  get peers(): Tally {
    return this.#all.since(this.#own);
  }

  add(isBad: boolean): void {
    const own = this.#own;
    if (isBad) {
      this.#opening ??= { own: new Tally(own.calls, own.bad), peers: this.peers };
      own.bad++;
      this.#all.bad++;
    }
    own.calls++;
    if (++this.#all.calls - own.calls - this.#newer.calls >= HISTORY_CALLS) {
      this.#older = this.#newer;
      this.#newer = this.peers;
    }
    if (this.#opening !== undefined && !isBad && this.suspicion() <= 0) this.close();
  }

  close(): void {
    this.#opening = undefined;
  }

  /** The log of the odds against the node, if its peers go on as they have so far. */
  suspicion(): number {
    if (this.#opening === undefined) return 0;
    const { calls, bad } = this.#own.since(this.#opening.own);
    return this.#logOdds(bad, calls - bad, this.peers.since(this.#opening.peers).rate);
  }

  /**
   * The same, as far as the peers' calls at the same time bear it out: all may have begun to fail at once.
   * Unless it is `hasty`, it allows for a failure that the peers have been lucky to miss.
   */
  proof(hasty: boolean): number {
    if (this.#opening === undefined) return 0;
    const { calls, bad } = this.#own.since(this.#opening.own);
    const peers = this.peers.since(this.#opening.peers);
    if (peers.calls - peers.bad < WITNESSES) return 0;
    const rate = hasty ? peers.rate : (peers.bad + 0.5) / (peers.calls + 1);
    return this.#logOdds(Math.min(bad, peers.calls), calls - bad, rate);
  }

  /** Weighs "it fails as its peers do" against "it also fails half of the calls that they would not". */
  #logOdds(bad: number, good: number, recentRate: number): number {
    const rate = Math.max(LEAST_RATE, recentRate, this.peers.since(this.#older).rate);
    return Math.max(0, bad * Math.log((1 + rate) / (2 * rate)) - good * Math.LN2);
  }
}
