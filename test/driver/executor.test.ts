// What every driver gets from the floor below it: deadlines, limits, retries and closing.
import { AsyncLocalStorage } from 'node:async_hooks';
import { tracingChannel } from 'node:diagnostics_channel';
import { expect, it, vi } from 'vitest';
import { checkOptions } from '../../src/base/options.js';
import { Driver } from '../../src/driver/driver.js';
import { Executor } from '../../src/driver/executor.js';
import { nodesSpec } from '../../src/cluster/options.js';
import { driverTable } from '../../src/driver/options.js';
import { MillpondError } from '../../src/index.js';
import { gate, pass, track, useFakeClock } from '../support/fakes.js';

useFakeClock();
const NODE = 'a:1';
const lost = () => new MillpondError('CONNECTION_LOST', 'reset', { mayHaveRun: true });

function make(options = {}, create = async () => ({})) {
  const settings = checkOptions('test', driverTable({ name: 'store', max: 1 }), options);
  const connect = async ({ node }) => ({
    ...(await create()),
    node,
    validate() {},
    close() {},
    afterAbandoned: (release) => release(),
  });
  const executor = new Executor(settings, NODE, { system: 'test', nodesSpec: nodesSpec({}, 'nodes'), connect });
  const mayRetry = ({ code }) => code === 'CONNECTION_LOST' || code === 'CONNECT_FAILED';
  const put = (attempt, callOptions?) =>
    executor.calls.run('put', 'things', callOptions, (call) =>
      executor.execute(call, { route: () => NODE, attempt, mayRetry }),
    );
  return { executor, driver: new Driver(executor), put };
}

it('a time-out says whether the call may have run, and an unsent call leaves the queue', async () => {
  const { driver, put } = make({ callTimeoutMs: 100 });
  const unsentWork = vi.fn();
  const slow = gate();
  const [sent, unsent] = [track(put(() => slow.promise)), track(put(unsentWork))];
  await pass(50);
  expect(driver.stats().waiting).toBe(1);
  await pass(52);
  slow.resolve();
  await pass();
  const message = 'service "store": put on "things" did not finish within 100 ms (no answer from a:1)';
  expect(sent.error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: true, message });
  expect(unsent.error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: false });
  expect(unsentWork).not.toHaveBeenCalled();
  expect(driver.stats()).toMatchObject({ waiting: 0, leases: 0, calls: 2, failedCalls: 2 });
});

it('a call stays in doubt even if its last attempt was refused outright', async () => {
  const work = vi
    .fn()
    .mockRejectedValueOnce(lost())
    .mockRejectedValueOnce(new MillpondError('SERVER_ERROR', 'no', { serverCode: 7 }));
  const call = track(make().put(work));
  await pass(10);
  expect(call.error).toMatchObject({ code: 'SERVER_ERROR', serverCode: 7, mayHaveRun: true });
});

it('retries pause, stop at the deadline and name the last failure', async () => {
  const work = vi.fn(() => Promise.reject(lost()));
  const call = track(make().put(work, { timeoutMs: 1000 }));
  await pass(60_000);
  expect(call.error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: true, cause: { message: 'reset' } });
  expect(work.mock.calls.length).toBeLessThan(12);
});

it('refuses bytes past maxQueuedBytes, unless nothing else is queued', async () => {
  const { calls } = make({ maxQueuedBytes: 100 }).executor;
  const large = calls.start('put', undefined, 500);
  await expect(calls.start('put', undefined, 1).promise).rejects.toMatchObject({ code: 'QUEUE_FULL' });
  large.resolve();
  calls.start('put', undefined, 60);
  calls.start('put', undefined, 40);
  expect(calls.heldBytes).toBe(100);
});

it("a driver's permanent refusal comes through as itself, at once", async () => {
  const { driver, put } = make({}, () =>
    Promise.reject(new MillpondError('AUTH_FAILED', 'password', { permanent: true })),
  );
  await expect(driver.start()).rejects.toMatchObject({ code: 'AUTH_FAILED' });
  const call = track(put(async () => {}));
  await pass(251);
  expect(call.error.code).toBe('AUTH_FAILED');
});

it('close finishes accepted calls, cuts off the rest at its deadline, and leaves no timer', async () => {
  const { driver, put } = make();
  const [first, second] = [track(put(async () => 'done')), track(put(() => gate().promise))];
  const closed = track(driver.close({ timeoutMs: 100 }));
  await expect(put(async () => {})).rejects.toMatchObject({ code: 'POOL_CLOSED' });
  await pass(102);
  expect([first.value, closed.settled, vi.getTimerCount()]).toEqual(['done', true, 0]);
  expect(second.error).toMatchObject({ code: 'POOL_CLOSED', mayHaveRun: true });
});

it('close also cuts off a call that a lease makes after the accepted ones have finished', async () => {
  const { executor, driver, put } = make();
  const slow = gate();
  const accepted = put(() => slow.promise);
  const lease = executor.cluster.acquire();
  const closed = track(driver.close({ timeoutMs: 100 }));
  slow.resolve();
  await Promise.all([accepted, lease]);
  const late = track(executor.calls.start('put', 'things', 0, undefined, { leased: true }).promise);
  await pass(110);
  expect([late.error?.code, closed.settled, vi.getTimerCount()]).toEqual(['POOL_CLOSED', true, 0]);
});

it('close does not sit out an outage', async () => {
  const { driver, put } = make({}, () => Promise.reject(new Error('refused')));
  const call = track(put(async () => {}));
  await pass(3000);
  const closed = track(driver.close());
  await pass(800);
  expect([call.error.code, closed.settled]).toEqual(['CONNECT_FAILED', true]);
});

it("publishes each call on the tracing channel, in its caller's context", async () => {
  const request = new AsyncLocalStorage();
  const seen = [];
  const handlers = {
    asyncEnd: ({ method, node, attempts }) => seen.push([request.getStore(), method, node, attempts]),
  };
  tracingChannel('millpond:call').subscribe(handlers);
  const { put } = make();
  await Promise.all(['x', 'y'].map((name) => request.run(name, () => put(async () => {}))));
  tracingChannel('millpond:call').unsubscribe(handlers);
  expect(seen).toEqual([
    ['x', 'put', NODE, 1],
    ['y', 'put', NODE, 1],
  ]);
});
