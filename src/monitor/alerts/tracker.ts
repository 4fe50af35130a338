import type { Alert } from '../types.js';
import type { Finding } from './rules.js';

/** Trouble must be gone this long before its alert resolves, so that a flapping service fires once. */
const CALM_MS = 1900;

interface Trouble {
  /** Since when it has been bad enough to fire. Once it has fired, that stays. */
  badSince: number | undefined;
  seenAt: number;
  /** The alert with its present figures. */
  open?: Alert;
  /** The alert with its figures at their worst, which is what stays on record. */
  worst?: { alert: Alert; size: number };
}

/** Turns one service's findings, second by second, into alerts that fire once and resolve once. */
export class AlertTracker {
  readonly #pool: string;
  readonly #announce: (alert: Alert) => void;
  readonly #troubles = new Map<string, Trouble>();

  constructor(pool: string, announce: (alert: Alert) => void) {
    this.#pool = pool;
    this.#announce = announce;
  }

  get open(): Alert[] {
    return [...this.#troubles.values()].flatMap(({ open }) => open ?? []);
  }

  /** While the service is `down` nothing has got better, so no alert resolves. */
  update(findings: readonly Finding[], time: number, down: boolean): void {
    for (const finding of findings) {
      const key = `${finding.kind} ${finding.node}`;
      const trouble = this.#troubles.get(key) ?? { badSince: undefined, seenAt: time };
      this.#troubles.set(key, trouble);
      trouble.seenAt = time;
      if (trouble.open === undefined) this.#consider(trouble, finding, time);
      else this.#refresh(trouble, trouble.open, finding, time);
    }
    for (const [key, trouble] of this.#troubles) {
      if (trouble.open !== undefined && down) trouble.seenAt = time;
      if (time - trouble.seenAt >= (trouble.open === undefined ? 1 : CALM_MS)) this.#resolve(key, trouble);
    }
  }

  resolveAll(): void {
    for (const [key, trouble] of this.#troubles) this.#resolve(key, trouble);
  }

  #consider(trouble: Trouble, finding: Finding, time: number): void {
    const { kind, node, fires, size, forMs = 0 } = finding;
    trouble.badSince = fires ? (trouble.badSince ?? time) : undefined;
    if (trouble.badSince === undefined || time - trouble.badSince < forMs) return;
    const lastedMs = time - trouble.badSince;
    const alert: Alert = Object.freeze({
      state: 'firing',
      kind,
      pool: this.#pool,
      ...(node && { node }),
      message: finding.message(lastedMs),
      ...finding.advise(),
      startedAt: new Date(Date.now() - lastedMs).toISOString(),
      firedAt: new Date().toISOString(),
    });
    trouble.open = alert;
    trouble.worst = { alert, size };
    this.#announce(alert);
  }

  #refresh(trouble: Trouble, open: Alert, finding: Finding, time: number): void {
    const { diagnosis, hint, ...facts } = open;
    const message = finding.message(time - (trouble.badSince ?? time));
    const advice = finding.fading ? { hint, ...(diagnosis && { diagnosis }) } : finding.advise();
    trouble.open = Object.freeze({ ...facts, message, ...advice });
    const { worst } = trouble;
    if (worst === undefined || finding.size < worst.size) return;
    // The first verdict stands: as a backlog drains, the figures point elsewhere.
    const alert = worst.alert.diagnosis ? { ...worst.alert, message } : trouble.open;
    trouble.worst = { alert, size: finding.size };
  }

  #resolve(key: string, { worst }: Trouble): void {
    this.#troubles.delete(key);
    if (worst)
      this.#announce(Object.freeze({ ...worst.alert, state: 'resolved', resolvedAt: new Date().toISOString() }));
  }
}
