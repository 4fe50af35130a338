import { type ErrorCode, MillpondError, messageOf } from '../base/errors.js';
import type { PoolEvent } from '../base/events.js';

const LONGEST_MESSAGE = 500;
/** What would break a line, steer a terminal or reorder text. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Text that stays on its line. */
export function oneLine(text: string): string {
  return text.replace(UNSAFE, (char) =>
    char === '\n' ? '\\n' : `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** The spelling under which a service is looked up. */
export function foldName(name: string): string {
  return name.normalize().toLowerCase();
}

/** A name, in quotes unless it is plain. */
export function nameOf(name: string): string {
  return /^[\w.:/[\]-]+$/.test(name) ? name : oneLine(JSON.stringify(name));
}

export function placeOf({ pool, node }: { pool: string; node?: string | undefined }): string {
  return node === undefined ? nameOf(pool) : `${nameOf(pool)} at ${nameOf(node)}`;
}

/** An error's message, cut short, and without the credentials of any URL that a user's own client put there. */
export function describe(thrown: unknown): string {
  const text = messageOf(thrown)
    .slice(0, LONGEST_MESSAGE * 4)
    .replace(/:\/\/[^\s/]*@/g, '://***@');
  return text.length > LONGEST_MESSAGE ? `${text.slice(0, LONGEST_MESSAGE)}…` : text;
}

/** Errors whose messages tell of connections and deadlines. Any other of ours may quote a call's values. */
const IMPERSONAL: ReadonlySet<ErrorCode> = new Set([
  'CONNECT_FAILED',
  'ACQUIRE_TIMEOUT',
  'QUEUE_FULL',
  'POOL_CLOSED',
  'CALL_TIMEOUT',
  'CONNECTION_LOST',
  'AUTH_FAILED',
  'INVALID_OPTION',
  'UNKNOWN_TABLE',
]);

/** Like `describe`, but for a call's error in alerts and HTTP answers, which go further than a log does and so must hold no user's data. */
export function summarize(thrown: unknown): string {
  if (!(thrown instanceof MillpondError)) return describe(thrown);
  // The line that it goes into already names the service.
  if (IMPERSONAL.has(thrown.code)) return describe(thrown).replace(/^(service|pool) "[^"]*": /, '');
  return thrown.serverCode === undefined ? thrown.code : `${thrown.code} (${thrown.serverCode})`;
}

/** A colon and the cause, if one is known. */
export function because(cause: unknown, explain = describe): string {
  return cause === undefined ? '' : `: ${explain(cause)}`;
}

/** A call's error: its code, then what may be said of it. Only the log is told `inFull`. */
export function failureOf(error: unknown, inFull = false): string {
  const code = codeOf(error) ?? 'an error';
  // An error that is not ours came from the caller's own code, such as a row's getter.
  const text = inFull ? describe(error) : error instanceof MillpondError ? summarize(error) : code;
  return text.startsWith(code) ? text : `${code}: ${text}`;
}

export function codeOf(thrown: unknown): string | undefined {
  const code = (thrown as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** With separators from five digits on. */
export function figure(amount: number): string {
  return amount < 10_000 ? String(amount) : amount.toLocaleString('en');
}

export function count(amount: number, noun: string): string {
  return `${figure(amount)} ${noun}${amount === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Number(ms.toPrecision(2))} ms`;
  return ms < 120_000 ? `${Math.round(ms / 1000)} s` : `${Math.round(ms / 60_000)} min`;
}

/** Connections open and close all the time. */
export function isRoutine(event: PoolEvent): boolean {
  return event.type === 'created' || (event.type === 'destroyed' && event.cause === undefined);
}

/** A change of state is never folded, or the last line could say the opposite of the truth. */
export function isChange({ type }: PoolEvent): boolean {
  return type === 'down' || type === 'up' || type === 'setAside' || type === 'restored';
}

/** An event in words. Unless told `inFull`, it holds no user's data. */
export function tell(event: PoolEvent, inFull = false): string {
  const explain = inFull ? describe : summarize;
  switch (event.type) {
    case 'created':
      return 'a connection was opened';
    case 'destroyed':
      return event.cause === undefined
        ? 'a connection was closed'
        : `closing a connection failed: ${explain(event.cause)}`;
    case 'invalid':
      return `a connection died${because(event.cause, explain)}`;
    case 'connectFailed':
      return `a connect failed: ${describe(event.cause)}`;
    case 'timeout':
      return `a caller timed out after ${event.timeoutMs} ms`;
    case 'queueFull':
      return 'a caller was refused: the queue is full';
    case 'leak':
      return `a lease has been held for ${duration(event.heldMs)}${leakSite(event.stack)}`;
    case 'down':
      return `down: ${describe(event.cause)}`;
    case 'up':
      return 'up again';
    case 'setAside':
      return `set aside: ${explain(event.cause)}`;
    case 'restored':
      return 'restored';
    case 'lookupFailed':
      return `cannot be looked up, so its last nodes stay: ${explain(event.cause)}`;
    case 'limit':
      return `the limit is now ${event.limit}`;
    case 'callFailed':
      return `${event.method} failed with ${failureOf(event.error, inFull)}`;
  }
}

/** Events with one key are repeats of each other. */
export function repeatKey(event: PoolEvent): string {
  const detail = event.type === 'callFailed' ? `${event.method}\0${codeOf(event.error)}` : '';
  return `${event.pool}\0${event.node}\0${event.type}\0${detail}`;
}

/** Where a lease was taken. A captured stack begins with its title and two frames of the pool's own. */
export function leakSite(stack: string | undefined): string {
  const frames = (stack?.split('\n').slice(3) ?? [])
    .filter((frame) => /^\s+at (?!.*node:internal)/.test(frame))
    .slice(0, 3);
  return frames.length === 0 ? '' : `, taken ${frames.map((frame) => frame.trim()).join(' < ')}`;
}
