import { MillpondError } from '../base/errors.js';
import { afterPendingReads, later, now } from '../base/time.js';

/** A login gives up just before the pool does, whose own time-out could not say who was silent. */
const SHARE_OF_TIMEOUT = 0.95;

/** The deadline of a login whose connect begins now. */
export function loginDeadline(createTimeoutMs: number): number {
  return now() + createTimeoutMs * SHARE_OF_TIMEOUT;
}

/** Fails with this message at the deadline, and then aborts the work's signal. */
export function byDeadline<Result>(
  deadline: number,
  message: string,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const control = new AbortController();
    const expire = (): void => {
      reject(new MillpondError('CONNECT_FAILED', message));
      control.abort();
    };
    const timer = later(deadline - now(), () => afterPendingReads(expire));
    work(control.signal)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
