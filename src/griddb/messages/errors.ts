import { type ErrorCode, hasCode, MillpondError, messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Reader } from '../wire/frames.js';

/** The server's error numbers that change what we do. */
export const Fault = {
  undecodable: 1041,
  outOfMemory: 1043,
  wrongLogin: 10_005,
  oldSchema: 10_017,
  wrongCluster: 10_053,
  wrongVersion: 10_054,
  loginExpired: 10_091,
  definitionDiffers: 60_016,
  badValue: 60_079,
  resultGone: 60_132,
  keyTaken: 60_154,
  noSuchContainer: 60_157,
  lockTimedOut: 60_166,
  noSuchSession: 110_003,
  noSuchTransaction: 110_005,
  sessionExists: 110_016,
  idSkipped: 110_033,
  notResumable: 151_001,
  wrongKindOfSql: 200_024,
  noSuchColumn: 240_008,
  wrongColumnCount: 240_014,
  tableExists: 280_003,
  noSuchTable: 280_005,
} as const;

/** The ten thousands of errors about a request, such as its user's rights, and about sessions. */
const NOT_ABOUT_ROWS = [1, 11];
/** The ten thousand of errors in compiling SQL. */
const SQL_NOT_COMPILED = 24;
const SQL_CODES: Readonly<Record<number, ErrorCode>> = {
  [Fault.keyTaken]: 'ALREADY_EXISTS',
  [Fault.tableExists]: 'ALREADY_EXISTS',
  [Fault.noSuchColumn]: 'UNKNOWN_COLUMN',
  [Fault.noSuchTable]: 'UNKNOWN_TABLE',
};
const NODE_FAILED = 2;
const REFUSED = 3;
const LONGEST_MESSAGE = 1000;

/** An error that the server sent. */
export class ServerError extends MillpondError {
  /** The node is unable, or is the wrong one to ask; another attempt may do better. */
  readonly passing: boolean;

  constructor(code: ErrorCode, message: string, serverCode: number, status: number) {
    super(code, message, { serverCode, mayHaveRun: status === NODE_FAILED });
    this.passing = status === NODE_FAILED || status === REFUSED;
  }
}

export function faultOf(error: unknown): number | undefined {
  return error instanceof MillpondError && typeof error.serverCode === 'number' ? error.serverCode : undefined;
}

/** Whether the container has changed since its schema was read. Rows in an old layout may fail to decode first. */
export function isStale(error: unknown): boolean {
  const fault = faultOf(error);
  if (fault === Fault.noSuchTable || fault === Fault.noSuchColumn || fault === Fault.wrongColumnCount) return true;
  return fault === Fault.oldSchema || fault === Fault.noSuchContainer || fault === Fault.undecodable;
}

/** For a change that we found by ourselves. */
export function changed(name: string): MillpondError {
  return new MillpondError('SERVER_ERROR', `container ${quote(name)} has changed`, { serverCode: Fault.oldSchema });
}

/** Passes on the failure of a merged request, unless it may be due to just one of its parts. */
export function unlessOnePartFailed(error: unknown): undefined {
  const isAnswer = faultOf(error) !== undefined || hasCode(error, 'INVALID_VALUE');
  if (!isAnswer || hasCode(error, 'AUTH_FAILED') || hasCode(error, 'CONNECT_FAILED')) throw error;
}

/** Whether the server refused a request over something that may lie in just one of its rows. */
export function blamesRow(error: unknown): boolean {
  if (!(error instanceof ServerError) || error.passing || isStale(error)) return false;
  const fault = faultOf(error) as number;
  return fault !== Fault.lockTimedOut && !NOT_ABOUT_ROWS.includes(Math.floor(fault / 10_000));
}

/** The reply lists an error and its causes; the first has the number that names it. */
export function readError(reply: Reader, status: number, node: string): ServerError {
  let fault = 0;
  let detail = '';
  for (let left = reply.count(reply.int32(), 24); left > 0; left--) {
    const [code, message] = [reply.int32(), reply.string()];
    for (let skipped = 0; skipped < 3; skipped++) reply.advance(reply.int32());
    reply.advance(4);
    fault ||= code;
    detail ||= message;
  }
  const name = reply.remaining > 0 ? reply.string() : '';
  // The server quotes queries, which may span lines.
  const text = `${name} (${fault})${detail && `: ${detail}`}`.slice(0, LONGEST_MESSAGE).replace(/\p{Cc}+/gu, ' ');
  const code = fault === Fault.badValue ? 'INVALID_VALUE' : 'SERVER_ERROR';
  return new ServerError(code, `GridDB at ${node} answered ${text}`, fault, status);
}

/** A server's error about a SQL statement, in our terms. Once a write has been compiled, some of its rows may have changed. */
export function sqlError(error: unknown, text: string, isWrite: boolean): unknown {
  if (!(error instanceof ServerError) || error.passing) return error;
  const serverCode = error.serverCode as number;
  // The server quotes the statement, the user and the session at the end, and for bad syntax also at the start.
  const hasSecret = /identified\s+by|password/i.test(text);
  let message = error.message.replace(hasSecret ? /(?<=\(\d+\)):.*/ : / on [a-z ]+(?:\(prepared\))? *\(sql=.*/, '');
  if (serverCode === Fault.wrongKindOfSql) {
    message = `the statement was not run: ${isWrite ? 'it gives rows, so use sql()' : 'it gives no rows, so use execute()'}`;
  }
  const isRefused =
    Math.floor(serverCode / 10_000) === SQL_NOT_COMPILED ||
    [Fault.wrongKindOfSql, Fault.noSuchTable, Fault.tableExists].some((fault) => fault === serverCode);
  return new MillpondError(SQL_CODES[serverCode] ?? error.code, message, {
    serverCode,
    mayHaveRun: isWrite && !isRefused,
  });
}

/** Ends the retries of a request that may have run and cannot be proven safe to repeat. */
export function unrepeatable(doubt: unknown, why: string): MillpondError {
  const message = `${messageOf(doubt)}; the request was not repeated, because ${why}`;
  return new MillpondError('CONNECTION_LOST', message, { cause: doubt, mayHaveRun: true, permanent: true });
}
