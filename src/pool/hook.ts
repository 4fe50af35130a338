import { detached, later } from '../base/time.js';

export interface HookRun<R> {
  name: 'create' | 'validate' | 'destroy';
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
    try {
      result = run.call();
    } catch (cause) {
      return run.failed(cause, false);
    }
    if (typeof (result as PromiseLike<R> | undefined)?.then !== 'function') return run.succeeded(result as R);
    let timedOut = false;
    const timer = later(run.timeoutMs, () => {
      timedOut = true;
      const cause = new Error(`${run.name} did not finish within ${run.timeoutMs} ms (${run.name}TimeoutMs)`);
      run.control?.abort(cause);
      run.failed(cause, true);
    });
    Promise.resolve(result).then(
      (value) => {
        clearTimeout(timer);
        if (timedOut) run.late?.(value);
        else run.succeeded(value);
      },
      (cause) => {
        clearTimeout(timer);
        if (!timedOut) run.failed(cause, false);
      },
    );
  });
}
