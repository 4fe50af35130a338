import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Starts `rate` calls a second for `ms`, whether or not earlier ones have ended, as independent users do.
 * Resolves at the end of that time. `calls` then holds each call's start, and `ended` resolves when all have an outcome.
 */
export async function offer(rate, ms, call) {
  const began = performance.now();
  const calls = [];
  const endings = [];
  for (let elapsed = 0; elapsed < ms; elapsed = performance.now() - began) {
    while (calls.length < (elapsed * rate) / 1000) {
      const one = { at: elapsed, tookMs: undefined };
      calls.push(one);
      const succeeded = () => (one.tookMs = performance.now() - began - one.at);
      endings.push(call(calls.length).then(succeeded, () => {}));
    }
    await sleep(1);
  }
  return { calls, ended: Promise.all(endings) };
}
