import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { LoginGuard } from '../../src/auth/login-guard.js';
import { failureOf, times } from '../support/common.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A guard whose logins wait in `pending` until the test settles them. */
function gated(patienceMs) {
  const guard = new LoginGuard();
  const pending = [];
  const login = () => new Promise((resolve, reject) => pending.push({ resolve, reject }));
  const attempt = () => guard.attempt(login, ({ message }) => message === 'refused', patienceMs);
  const refuse = async () => {
    const failed = failureOf(attempt());
    pending.pop().reject(new Error('refused'));
    await failed;
    await vi.advanceTimersByTimeAsync(0);
  };
  return { pending, attempt, refuse };
}

it('lets one login go alone, and the rest together once it is accepted', async () => {
  const { pending, attempt } = gated();
  times(5, attempt);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(pending).toHaveLength(1);
  pending.pop().resolve();
  await vi.advanceTimersByTimeAsync(0);
  expect(pending).toHaveLength(4);
});

it('lets the next go after a failure that is no refusal, or when patience runs out', async () => {
  const { pending, attempt } = gated(1000);
  times(5, () => failureOf(attempt()));
  pending[0].reject(new Error('reset'));
  await vi.advanceTimersByTimeAsync(0);
  expect(pending).toHaveLength(2);
  await vi.advanceTimersByTimeAsync(1000);
  expect(pending).toHaveLength(3);
});

it('holds refused credentials back for longer each time, but not for ever', async () => {
  const { pending, attempt, refuse } = gated();
  for (const seconds of [40, 80, 160, 320, 640, 900, 900]) {
    await refuse();
    await vi.advanceTimersByTimeAsync(seconds * 700);
    await expect(attempt()).rejects.toThrow(/^refused \(so that the account is not locked/);
    expect(pending).toEqual([]);
    await vi.advanceTimersByTimeAsync(seconds * 300);
  }
});

it('holds back credentials that used to work', async () => {
  const { pending, attempt, refuse } = gated();
  const first = attempt();
  pending.pop().resolve();
  await first;
  await refuse();
  await expect(attempt()).rejects.toMatchObject({ code: 'AUTH_FAILED', permanent: true });
});
