import type { Diagnosis } from './diagnosis.js';
import type { Loan, Outcome } from './loan.js';
import type { Queue } from './queue.js';

/** Callers in another queue whom a pool should provide for. */
export interface Demand {
  readonly connections: number;
  readonly queue: Pick<Queue<unknown>, 'size' | 'since'>;
}

/** Whatever a pool is part of, as the pool sees it. It is asked three things, and told the rest. */
export interface Parent<T> {
  demand?(): Demand | undefined;
  /** How many of these connects may start. Asked last after every change, also about none. */
  permit?(count: number): number;
  /** Adds what it knows to a time-out's diagnosis. */
  diagnose?(own: Diagnosis): Diagnosis;

  /** Told first after every change, so that it may take or close a connection before the pool's own callers get it. */
  changed(): void;
  connected?(): void;
  connectFailed?(cause: unknown): void;
  validationTimedOut?(cause: unknown): void;
  lent?(loan: Loan<T>): void;
  /** Told once for each lease. `lost` means that its connection died under it. */
  reported?(loan: Loan<T>, outcome: Outcome | 'lost', method: string | undefined): void;
}
