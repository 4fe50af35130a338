/** What went wrong. `docs/errors.md` gives each code's cause and cure. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'CONNECT_FAILED'
  | 'ACQUIRE_TIMEOUT'
  | 'QUEUE_FULL'
  | 'POOL_CLOSED'
  | 'LEASE_ENDED'
  | 'CALL_TIMEOUT'
  | 'CONNECTION_LOST'
  | 'PROTOCOL_ERROR'
  | 'AUTH_FAILED'
  | 'INVALID_VALUE'
  | 'SERVER_ERROR'
  | 'UNKNOWN_TABLE'
  | 'UNKNOWN_COLUMN'
  | 'ALREADY_EXISTS'
  | 'NOT_FOUND'
  | 'ROWS_FAILED'
  | 'INVALID_CONFIG'
  | 'UNKNOWN_SERVICE';

/** One row of an array that was not written. */
export interface RowFailure {
  readonly index: number;
  readonly error: MillpondError;
}

export interface ErrorDetails {
  cause?: unknown;
  mayHaveRun?: boolean;
  permanent?: boolean;
  serverCode?: string | number;
  failures?: readonly RowFailure[];
}

/** Every error that millpond makes. Branch on `code`; the message is for people. */
export class MillpondError extends Error {
  readonly code: ErrorCode;
  /** False only when the server certainly did not run the call, so that repeating it is safe. */
  readonly mayHaveRun: boolean;
  /** Set when connecting again cannot help, as with a wrong password. */
  declare readonly permanent?: boolean;
  /** The server's own name or number for the failure. */
  declare readonly serverCode?: string | number;
  /** With `ROWS_FAILED`: the rows that were not written. */
  declare readonly failures?: readonly RowFailure[];

  constructor(code: ErrorCode, message: string, { cause, mayHaveRun = false, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.mayHaveRun = mayHaveRun;
    Object.assign(this, details);
  }
}
MillpondError.prototype.name = 'MillpondError';

export function hasCode(error: unknown, code: ErrorCode): error is MillpondError {
  return error instanceof MillpondError && error.code === code;
}

export function isPermanent(error: unknown): boolean {
  return (error as ErrorDetails | null | undefined)?.permanent === true;
}

/** One line about anything thrown. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown !== 'object' || thrown === null) return String(thrown);
  const { message, errors, name } = thrown as Partial<AggregateError>;
  if (typeof message === 'string' && message !== '') return message;
  // Node reports a host with several addresses this way, with no message of its own.
  if (Array.isArray(errors)) return errors.map(messageOf).join('; ');
  return typeof name === 'string' ? name : 'an object with no message';
}
