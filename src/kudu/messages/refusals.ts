import { type ErrorCode, type ErrorDetails, hasCode, MillpondError } from '../../base/errors.js';
import type { Message } from '../wire/protobuf.js';

const ErrorStatus = { message: 1, code: 2 } as const;
export const AppStatus = { code: 1, message: 2 } as const;
/** `MasterErrorPB` and `TabletServerErrorPB` alike. */
const ServiceError = { code: 1, status: 2 } as const;

export const NOT_FOUND = 1;
const ALREADY_PRESENT = 6;
const SERVICE_UNAVAILABLE = 13;

/** What may cure a failure: a pause, another replica, a new token, a new scanner, or a new look at the table. */
export type Cure = 'wait' | 'move' | 'token' | 'reopen' | 'look';

/** An error that a server sent. */
export class Refusal extends MillpondError {
  readonly #cure: Cure | undefined;

  constructor(code: ErrorCode, message: string, cure: Cure | undefined, details?: ErrorDetails) {
    super(code, message, details);
    this.#cure = cure;
  }

  get cure(): Cure | undefined {
    return this.#cure;
  }
}

export function cureFor(error: unknown): Cure | undefined {
  if (error instanceof Refusal) return error.cure;
  const code = error instanceof MillpondError && !error.permanent ? error.code : undefined;
  return code === 'CONNECTION_LOST' || code === 'CONNECT_FAILED' || code === 'ACQUIRE_TIMEOUT' ? 'move' : undefined;
}

/** Turns the error for a table that is gone into undefined. */
export function ifDropped(error: unknown): undefined {
  if (!hasCode(error, 'UNKNOWN_TABLE')) throw error;
}

/** Kudu's name for an error, and what we make of it. An error with `doubt` does not prove that nothing was applied. */
type Meanings = Record<number, { name: string; code?: ErrorCode; cure?: Cure; doubt?: true }>;

const RPC_ERRORS: Meanings = {
  1: { name: 'ERROR_APPLICATION', doubt: true },
  2: { name: 'ERROR_NO_SUCH_METHOD' },
  3: { name: 'ERROR_NO_SUCH_SERVICE' },
  4: { name: 'ERROR_SERVER_TOO_BUSY', cure: 'wait' },
  5: { name: 'ERROR_INVALID_REQUEST' },
  6: { name: 'ERROR_REQUEST_STALE', doubt: true },
  7: { name: 'ERROR_UNAVAILABLE', cure: 'move' },
  11: { name: 'FATAL_SERVER_SHUTTING_DOWN', cure: 'move' },
  15: { name: 'FATAL_UNAUTHORIZED', code: 'AUTH_FAILED' },
  17: { name: 'ERROR_INVALID_AUTHORIZATION_TOKEN', cure: 'token' },
};

const STATUSES: Meanings = {
  1: { name: 'NOT_FOUND' },
  3: { name: 'NOT_SUPPORTED' },
  4: { name: 'INVALID_ARGUMENT' },
  6: { name: 'ALREADY_PRESENT' },
  9: { name: 'ILLEGAL_STATE', cure: 'move', doubt: true },
  10: { name: 'NOT_AUTHORIZED', code: 'AUTH_FAILED' },
  11: { name: 'ABORTED', cure: 'move', doubt: true },
  13: { name: 'SERVICE_UNAVAILABLE', cure: 'wait' },
  14: { name: 'TIMED_OUT', cure: 'move', doubt: true },
  15: { name: 'UNINITIALIZED', cure: 'move' },
  20: { name: 'IMMUTABLE' },
};

const MASTER_ERRORS: Meanings = {
  2: { name: 'INVALID_SCHEMA' },
  3: { name: 'TABLE_NOT_FOUND', code: 'UNKNOWN_TABLE' },
  4: { name: 'TABLE_ALREADY_PRESENT', code: 'ALREADY_EXISTS' },
  5: { name: 'TOO_MANY_TABLETS' },
  6: { name: 'CATALOG_MANAGER_NOT_INITIALIZED', cure: 'move' },
  7: { name: 'NOT_THE_LEADER', cure: 'move' },
  8: { name: 'REPLICATION_FACTOR_TOO_HIGH' },
  9: { name: 'TABLET_NOT_RUNNING', cure: 'wait' },
  16: { name: 'TABLE_SOFT_DELETED', code: 'UNKNOWN_TABLE' },
};

const TABLET_ERRORS: Meanings = {
  2: { name: 'INVALID_SCHEMA', cure: 'look' },
  5: { name: 'MISMATCHED_SCHEMA', cure: 'look' },
  6: { name: 'TABLET_NOT_FOUND', cure: 'move' },
  7: { name: 'SCANNER_EXPIRED', cure: 'reopen' },
  8: { name: 'INVALID_SCAN_SPEC', cure: 'look' },
  12: { name: 'TABLET_NOT_RUNNING', cure: 'move' },
  13: { name: 'INVALID_SNAPSHOT' },
  14: { name: 'INVALID_SCAN_CALL_SEQ_ID', cure: 'reopen' },
  15: { name: 'NOT_THE_LEADER', cure: 'move' },
  20: { name: 'TABLET_FAILED', cure: 'move', doubt: true },
};

const ROW_CODES: Record<number, ErrorCode> = {
  1: 'NOT_FOUND',
  4: 'INVALID_VALUE',
  6: 'ALREADY_EXISTS',
  20: 'INVALID_VALUE',
};

const LONGEST_MESSAGE = 1000;

/** A server's text may quote users' names, so it is kept to one line. */
function oneLine(text: string): string {
  return text.slice(0, LONGEST_MESSAGE).replace(/\p{Cc}+/gu, ' ');
}

function refusal(meaning: Meanings[number] | undefined, number: number, text: string, node: string): Refusal {
  const { name, code = 'SERVER_ERROR', cure, doubt } = meaning ?? { name: undefined, doubt: true };
  const details = { serverCode: name ?? number, mayHaveRun: doubt === true };
  const permanent = code === 'AUTH_FAILED' && { permanent: true };
  return new Refusal(code, `${node}: ${oneLine(text)} (${details.serverCode})`, cure, { ...details, ...permanent });
}

export function rpcRefusal(body: Message, node: string): Refusal {
  const number = body.number(ErrorStatus.code);
  return refusal(RPC_ERRORS[number], number, body.text(ErrorStatus.message), node);
}

export function statusRefusal(status: Message | undefined, node: string, meaning?: Meanings[number]): Refusal {
  const number = status?.number(AppStatus.code) ?? 0;
  // "Unavailable" outranks a final code: a name that is only reserved is reported as already present.
  const chosen =
    meaning === undefined || (number === SERVICE_UNAVAILABLE && meaning.cure === undefined)
      ? STATUSES[number]
      : meaning;
  return refusal(chosen, number, status?.text(AppStatus.message) ?? '', node);
}

export function masterRefusal(error: Message, node: string): Refusal {
  const status = error.message(ServiceError.status);
  const meaning = MASTER_ERRORS[error.number(ServiceError.code)];
  // The master has no codes of its own for a column or a range that is already there.
  const isTaken = status?.number(AppStatus.code) === ALREADY_PRESENT;
  return statusRefusal(
    status,
    node,
    isTaken ? { name: 'ALREADY_PRESENT', ...meaning, code: 'ALREADY_EXISTS' } : meaning,
  );
}

export function tabletRefusal(error: Message, node: string): Refusal {
  return statusRefusal(error.message(ServiceError.status), node, TABLET_ERRORS[error.number(ServiceError.code)]);
}

export function rowRefusal(status: Message | undefined, subject: string): MillpondError {
  const number = status?.number(AppStatus.code) ?? 0;
  const details = { serverCode: STATUSES[number]?.name ?? number };
  return new MillpondError(
    ROW_CODES[number] ?? 'SERVER_ERROR',
    `${subject}: ${oneLine(status?.text(AppStatus.message) ?? '')}`,
    details,
  );
}
