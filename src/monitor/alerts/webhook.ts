import { request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Alert, Logger } from '../types.js';
import { codeOf, oneLine } from '../words.js';

const MOST_QUEUED = 1000;
const TIMEOUT_MS = 5000;
const PAUSES_MS = [1000, 5000];
const CLOSE_MS = 2000;

/** Chat services read these three as markup. */
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

interface Failure {
  why: string;
  mayRetry: boolean;
}

/** Posts alerts in order, in the background. The URL is a secret, so failures are told by their code alone. */
export class Webhook {
  readonly #url: URL;
  readonly #log: Logger;
  readonly #queue: string[] = [];
  readonly #stop = new AbortController();
  #working: Promise<void> | undefined;
  #failing = false;

  constructor(url: string, log: Logger) {
    this.#log = log;
    this.#url = new URL(url);
  }

  send(alert: Alert, words: string): void {
    const text = oneLine(words).replace(/[&<>]/g, (char) => ENTITIES[char] as string);
    if (this.#queue.push(JSON.stringify({ text, ...alert })) > MOST_QUEUED) {
      this.#queue.shift();
      this.#complain(`over ${MOST_QUEUED} are queued`);
    }
    this.#working ??= this.#work();
  }

  /** Gives what is queued a moment to go out. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.#stop.abort(), CLOSE_MS);
    await this.#working;
    clearTimeout(timer);
  }

  async #work(): Promise<void> {
    const { signal } = this.#stop;
    for (let body = this.#queue.shift(); body !== undefined && !signal.aborted; body = this.#queue.shift()) {
      let failure = await this.#post(body);
      for (const pauseMs of PAUSES_MS) {
        if (!failure?.mayRetry || !(await sleep(pauseMs, true, { ref: false, signal }).catch(() => false))) break;
        failure = await this.#post(body);
      }
      if (failure === undefined) this.#failing = false;
      else this.#complain(failure.why);
    }
    this.#working = undefined;
  }

  #complain(why: string): void {
    const message = `alerts: an alert did not reach the webhook (${why}); not said again until one does`;
    if (!this.#failing) this.#log.warn({ event: 'monitorFailed', monitor: 'alerts' }, message);
    this.#failing = true;
  }

  #post(body: string): Promise<Failure | undefined> {
    const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) };
    const options = { method: 'POST', headers, agent: false, signal: this.#stop.signal };
    return new Promise<Failure | undefined>((resolve, reject) => {
      const request = (this.#url.protocol === 'https:' ? secureRequest : plainRequest)(this.#url, options);
      const settle = (failure?: Failure): void => {
        clearTimeout(timer);
        resolve(failure);
        request.destroy();
      };
      // It may have arrived, and each alert is told once.
      const timer = setTimeout(
        () => settle({ why: 'no answer', mayRetry: !request.writableFinished }),
        TIMEOUT_MS,
      ).unref();
      request
        .on('socket', (socket) => socket.unref())
        .on('error', reject)
        .on('close', () => clearTimeout(timer))
        .on('response', ({ statusCode: status = 0 }) =>
          settle(status < 300 ? undefined : { why: `status ${status}`, mayRetry: status >= 500 || status === 429 }),
        )
        .end(body);
    }).catch((error) => ({ why: codeOf(error) ?? 'an error', mayRetry: true }));
  }
}
