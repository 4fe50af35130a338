import { MillpondError } from '../base/errors.js';
import { Alarm, afterPendingReads, detached, isTimeFake, now } from '../base/time.js';

/** A timer this late shows that the process has stalled. */
const STALL_MS = 20;

export interface HookRun<R> {
  name: 'create' | 'validate' | 'reset' | 'destroy';
  timeoutMs: number;
  /** Aborted on a time-out. */
  control?: AbortController;
  call(): R | PromiseLike<R>;
  succeeded(result: R): void;
  failed(cause: unknown, timedOut: boolean): void;
  /** The hook succeeded after its time-out. */
  late?(result: R): void;
}

/** Runs a user's hook in no caller's context, and reports one outcome in bounded time. A synchronous hook costs no timer. */
export function runHook<R>(run: HookRun<R>): void {
  detached(() => {
    let result: R | PromiseLike<R>;
    let pending: Promise<R> | undefined;
    try {
      result = run.call();
      if (typeof (result as PromiseLike<R> | undefined)?.then === 'function') pending = Promise.resolve(result);
    } catch (cause) {
      return run.failed(cause, false);
    }
    if (pending === undefined) run.succeeded(result as R);
    else awaitHook(run, pending);
  });
}

function awaitHook<R>(run: HookRun<R>, pending: Promise<R>): void {
  const { name, timeoutMs } = run;
  let state: 'running' | 'aborted' | 'reported' = 'running';
  let timeoutCause: unknown;
  const reportTimeout = (): void => {
    if (state !== 'aborted') return;
    state = 'reported';
    run.failed(timeoutCause, true);
  };
  const limit = timeLimit(timeoutMs, () => {
    if (state !== 'running') return;
    state = 'aborted';
    const option = `${name === 'reset' ? 'validate' : name}TimeoutMs`;
    timeoutCause = new Error(`${name} did not finish within ${timeoutMs} ms (${option})`);
    run.control?.abort(timeoutCause);
    // A driver's hook answers the abort with an error that says what it was waiting for.
    afterPendingReads(reportTimeout);
  });
  const finish = (): boolean => {
    const inTime = state === 'running';
    limit.clear();
    reportTimeout();
    state = 'reported';
    return inTime;
  };
  pending.then(
    (value) => (finish() ? run.succeeded(value) : run.late?.(value)),
    (cause) => {
      if (cause instanceof MillpondError) timeoutCause = cause;
      if (finish()) run.failed(cause, false);
    },
  );
}

/** A handshake needs several round trips, so time that this process spent stalled is given again, once. */
function timeLimit(timeoutMs: number, expire: () => void): Alarm {
  const deadline = now() + timeoutMs;
  let extended = false;
  const alarm = new Alarm(() => {
    const stalledMs = now() - deadline;
    if (extended || stalledMs < STALL_MS || isTimeFake()) return afterPendingReads(expire);
    extended = true;
    alarm.set(now() + timeoutMs);
  });
  return alarm.set(deadline);
}
