import type { ClusterStats } from '../cluster/types.js';
import type { Managed } from '../pool/types.js';

export interface ServiceStats extends ClusterStats {
  calls: number;
  failedCalls: number;
  /** Calls that were accepted and have not ended. */
  pendingCalls: number;
  queuedBytes: number;
}

/** What every driver's client has, beside its own calls. */
export interface Service extends Managed<ServiceStats> {}
