import { hasCode } from '../base/errors.js';
import { isTimeout } from '../base/time.js';
import type { Outcome } from '../pool/loan.js';
import type { Operation } from './operation.js';

/** An exception that a method declares, on its way to the caller. It is an answer, not a failure of the service. */
export class DeclaredException {
  readonly value: unknown;
  /** The name of its type, never a field's value: monitors show it. */
  readonly type: string;

  constructor(value: unknown, type: string) {
    this.value = value;
    this.type = type;
  }
}

/** Whether a caller left because its time was up, by `timeoutMs` or by a signal. */
export function ranOutOfTime(reason: unknown): boolean {
  return hasCode(reason, 'CALL_TIMEOUT') || isTimeout(reason);
}

/**
 * What a failed attempt says about its node. An error that a server sends counts only if the nodes are `alike`:
 * those of a store hold different rows, and so get different requests.
 */
export function classify(error: unknown, operation: Operation, alike: boolean): Outcome {
  if (operation.done) return ranOutOfTime(operation.reason) ? 'timeout' : 'none';
  if (error instanceof DeclaredException) return 'exception';
  if (hasCode(error, 'CONNECTION_LOST') || hasCode(error, 'PROTOCOL_ERROR'))
    return error.mayHaveRun ? 'failure' : 'none';
  return alike && hasCode(error, 'SERVER_ERROR') ? 'failure' : 'none';
}
