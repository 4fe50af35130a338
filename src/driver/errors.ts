import { hasCode, isPermanent, MillpondError } from '../base/errors.js';

/** A driver's own refusal, such as `AUTH_FAILED`, says more than the `CONNECT_FAILED` around it. */
export function plainCause(error: unknown): unknown {
  if (!hasCode(error, 'CONNECT_FAILED')) return error;
  const causes: unknown[] = error.cause instanceof AggregateError ? error.cause.errors : [error.cause];
  return causes.find((cause) => cause instanceof MillpondError && isPermanent(cause)) ?? error;
}

/** The error, or a copy of it if it says otherwise about whether its call may have run. */
export function withMayHaveRun(error: unknown, mayHaveRun: boolean): unknown {
  if (!(error instanceof MillpondError) || error.mayHaveRun === mayHaveRun) return error;
  return new MillpondError(error.code, error.message, { ...(error as object), cause: error.cause, mayHaveRun });
}

/** The error as it concerns a call that only waited for the request that failed. */
export function notRun(error: unknown): unknown {
  return withMayHaveRun(error, false);
}
