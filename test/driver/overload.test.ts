// The executor in front of a simulated server, on a fake clock.
import { Duplex } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { checkOptions } from '../../src/base/options.js';
import { nodesSpec } from '../../src/cluster/options.js';
import { RpcConnection } from '../../src/driver/connection.js';
import { Executor } from '../../src/driver/executor.js';
import { driverTable } from '../../src/driver/options.js';
import { times } from '../support/common.js';
import { pass, track, useFakeClock } from '../support/fakes.js';

useFakeClock();

/** A request is its id and its cost, and a reply its id. */
class Connection extends RpcConnection {
  validate = () => true;

  receive(chunk) {
    this.answer(chunk.readInt32BE(0), undefined);
  }
}

/** A server with `workers` and one queue without end, which runs all that it is sent. */
function simulate({ workers = 1, roundTripMs = 0, ...pool }) {
  const freeAt = times(workers, () => 0);
  const server = { requests: 0, inFlight: 0, mostInFlight: 0 };
  const serve = (socket, request) => {
    const worker = freeAt.indexOf(Math.min(...freeAt));
    freeAt[worker] = Math.max(freeAt[worker], performance.now()) + request.readInt32BE(4);
    server.requests++;
    server.mostInFlight = Math.max(server.mostInFlight, ++server.inFlight);
    const reply = () => server.inFlight-- && socket.emit('data', request);
    setTimeout(reply, freeAt[worker] - performance.now() + roundTripMs);
  };
  const connect = async (context) => {
    const socket = new Duplex({
      read() {},
      write(chunk, _, done) {
        for (let at = 0; at < chunk.length; at += 8) serve(socket, chunk.subarray(at, at + 8));
        done();
      },
    });
    return new Connection(socket, context);
  };
  const settings = checkOptions('test', driverTable({ name: 'store', ...pool }), {});
  const executor = new Executor(settings, 'a:1', { system: 'test', nodesSpec: nodesSpec({}, 'nodes'), connect });
  onTestFinished(() => void executor.close({ timeoutMs: 0 }));
  let lastId = 0;
  const call = (costMs, options?, method = 'work') =>
    executor.calls.run(method, undefined, options, (operation) => {
      const [id, request] = [++lastId, Buffer.alloc(8)];
      request.writeInt32BE(id, 0);
      request.writeInt32BE(costMs, 4);
      return executor.execute(operation, {
        attempt: (connection) => connection.request(id, request, () => {}, operation),
      });
    });
  return { executor, server, call };
}

/** Like `AbortSignal.timeout`, which a fake clock does not move. */
function timingOut(ms) {
  const control = new AbortController();
  setTimeout(() => control.abort(new DOMException('too slow', 'TimeoutError')), ms);
  return control.signal;
}

/** Offers calls at a steady rate, and gives how long those took that succeeded meanwhile. */
async function offer(perSecond, seconds, call, makeOptions?) {
  const took = [];
  for (let step = 0; step < seconds * 100; step++) {
    const [began, options] = [performance.now(), makeOptions?.()];
    for (let n = 0; n < perSecond / 100; n++)
      void track(call(options).then(() => took.push(performance.now() - began)));
    await pass(10);
  }
  return took.toSorted((a, b) => a - b);
}

describe.each([
  ['one call on each connection', { concurrency: 1 }],
  ['64 calls on each connection', { concurrency: 64 }],
])('a server that does 200 calls a second, with %s', (_, pool) => {
  it.each([
    [2, 'timeoutMs', () => ({ timeoutMs: 1000 })],
    [2, 'signal', () => ({ signal: timingOut(1000) })],
    [10, 'timeoutMs', () => ({ timeoutMs: 1000 })],
    [10, 'signal', () => ({ signal: timingOut(1000) })],
  ])('stays useful at %i times that with deadlines by %s, and recovers', async (load, _, options) => {
    const { executor, call } = simulate(pool);
    await Promise.all([call(5), pass(5)]);
    const took = await offer(200 * load, 6, (own) => call(5, own), options);
    expect(took.length).toBeGreaterThan(0.9 * 200 * 6);
    expect(took[took.length >> 1]).toBeLessThan(100);
    await offer(100, 2, (own) => call(5, own), options);
    expect(await offer(100, 1, (own) => call(5, own), options)).toHaveLength(100);
    expect(executor.cluster.stats().destroyed).toBe(0);
  });
});

it('fails a queued call unsent if it is too late and others wait, but sends one that finds a free connection', async () => {
  const { server, call } = simulate({ max: 1 });
  const outcomes = [call(100), call(100, { timeoutMs: 150 }), call(100)].map(track);
  await pass(200);
  expect(outcomes[1].error).toMatchObject({
    code: 'CALL_TIMEOUT',
    mayHaveRun: false,
    message: expect.stringContaining('overloaded'),
  });
  expect([outcomes[2].settled, outcomes[2].error, server.requests]).toEqual([true, undefined, 2]);
  const hurried = track(call(10, { timeoutMs: 50 }));
  await pass(10);
  expect(hurried).toMatchObject({ settled: true, error: undefined });
});

it("does not judge a quick method by a slow one's times", async () => {
  const { call } = simulate({ max: 1 });
  const outcomes = [call(100), call(1, { timeoutMs: 150 }, 'quick'), call(100)].map(track);
  await pass(300);
  expect(outcomes.map(({ settled, error }) => error ?? settled)).toEqual([true, true, true]);
});

it('has no more than max calls at the server, abandoned ones included, and closes without waiting for those', async () => {
  const { executor, server, call } = simulate({ max: 4, workers: 100 });
  await offer(100, 1, () => call(2500, { timeoutMs: 20 }));
  await pass(30);
  expect([server.mostInFlight, executor.cluster.stats().created]).toEqual([4, 4]);
  await executor.close();
  expect(server.inFlight).toBe(4);
});

it('tells the monitors of a time-out by a signal, and of no other abort', async () => {
  const { executor, call } = simulate({});
  const failures = [];
  executor.cluster.subscribe(({ type, error }) => type === 'callFailed' && failures.push(error.code));
  const control = new AbortController();
  const outcomes = [call(100, { signal: timingOut(10) }), call(100, { signal: control.signal })].map(track);
  control.abort('enough');
  await pass(20);
  expect([outcomes[0].error.name, outcomes[1].error, failures]).toEqual(['TimeoutError', 'enough', ['CALL_TIMEOUT']]);
});

describe('the limit on requests in flight', () => {
  const busy = (callers, call) => {
    const load = { done: 0, over: false };
    onTestFinished(() => void (load.over = true));
    times(callers, async () => {
      while (!load.over)
        await call().then(
          () => load.done++,
          () => (load.over = true),
        );
    });
    return load;
  };

  it('leaves a distant server its whole pipeline', async () => {
    const { call } = simulate({ concurrency: 64, workers: 16, roundTripMs: 200 });
    const load = busy(500, () => call(1));
    await pass(4100);
    expect(load.done).toBeGreaterThan(0.9 * 500 * 20);
  });

  it('finds out that calls have become slower by nature, and uses every worker again', async () => {
    const { call } = simulate({ concurrency: 64, workers: 32 });
    let costMs = 10;
    const load = busy(32, () => call(costMs));
    await pass(200);
    costMs = 200;
    await pass(6000);
    const before = load.done;
    await pass(2000);
    expect(load.done - before).toBe(32 * 10);
  });

  it('is not used up by a few long calls', async () => {
    const { call } = simulate({ concurrency: 64, workers: 32 });
    await Promise.all([call(1), pass(1)]);
    const load = busy(32, () => call(200));
    await pass(650);
    load.over = true;
    times(16, () => track(call(20_000)));
    const quick = track(call(1));
    await pass(1500);
    expect(quick).toMatchObject({ settled: true, error: undefined });
  });
});
