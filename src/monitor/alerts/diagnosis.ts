import type { Activity } from '../activity.js';
import { connectHint } from '../hints.js';
import { ailingNodes, usableLimit } from '../nodes.js';
import type { Alert } from '../types.js';
import { count, describe, duration, leakSite } from '../words.js';

/** Leases that last this many times their usual time point at the server. */
const SLOWER = 3;

export type Advice = Pick<Alert, 'hint' | 'diagnosis'>;

/** A holder that waits on its own pool keeps its lease for its usual work, and then until that wait times out. */
function mayBeNested({ stats, whileCrowded, usualLeaseMs }: Activity, timeoutMs: number): boolean {
  // Leases that are still held count as ended, so this is the least that they can have lasted.
  const leaseMs = whileCrowded.leaseMs / (whileCrowded.returns + stats.leases || 1);
  const workMs = usualLeaseMs === undefined ? timeoutMs : Math.max(usualLeaseMs * SLOWER, timeoutMs / 4);
  return leaseMs <= workMs + timeoutMs;
}

/** Why callers are waiting. With too little to go on, it gives a hint and no verdict. */
export function diagnose(activity: Activity): Advice {
  const { stats, lately, whileCrowded: crowded, usualLeaseMs: usualMs } = activity;
  const { active, leases, overdue, size } = stats;
  if (overdue > 0 && overdue * 2 >= leases) {
    const hint = `Leases look leaked: ${overdue} of ${leases} have been held past leakAfterMs. Look for an acquire() with no release().`;
    return { diagnosis: 'leasesLeaked', hint };
  }
  if (size < stats.limit && (lately.connectFailures > 0 || ailingNodes(stats).some(({ down }) => down))) {
    const cause = activity.lastConnectFailure;
    return { diagnosis: 'cannotConnect', hint: `The pool cannot grow: ${describe(cause)}. ${connectHint(cause)}` };
  }
  const { stuckTimeout } = activity;
  if (stuckTimeout !== undefined && mayBeNested(activity, stuckTimeout.timeoutMs)) {
    const site = leakSite(stuckTimeout.stack);
    const hint = `No lease came back while a caller waited. The holders may be waiting on this same pool: look for a borrow inside another${site || '; captureStacks: true shows where they borrowed'}. If there is none, either the server has stopped answering, or an acquire() has no release().`;
    return { hint };
  }
  if (crowded.time === 0) {
    return { hint: 'The pool is not full for long, so this was a short burst: see the wait and use times.' };
  }
  if (active === 0) return { hint: 'Callers wait with no connection in use: connects or validations are slow.' };
  if (crowded.returns === 0) {
    const hint = `Nothing comes back from the ${count(leases, 'lease')} held: either the server has stopped answering, or an acquire() has no release().`;
    return { hint };
  }
  const leaseMs = crowded.leaseMs / crowded.returns;
  if (usualMs !== undefined && leaseMs > usualMs * SLOWER) {
    const hint = `The server looks slow: leases last ${duration(leaseMs)}, and usually under ${duration(usualMs)}. Look at its load; a larger pool would add to that.`;
    return { diagnosis: 'serverSlow', hint };
  }
  const pace =
    usualMs === undefined ? ' (if that is slow for this work, look at the server instead)' : ', much as usual';
  const hint = `The pool looks too small: ${active} of ${usableLimit(stats)} are in use, and leases last ${duration(leaseMs)}${pace}. Raise max if the server has room.`;
  return { diagnosis: 'poolTooSmall', hint };
}
