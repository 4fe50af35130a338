// Drives one driver through faults, and checks what must hold whatever happens.
//
// A driver's `test/NAME/soak.js` exports `missing` (why it cannot run here, if so) and `open({ callTimeoutMs })`,
// which starts servers behind proxies, connects a client through them, and returns:
//   proxies, servers   what to break; a server has kill(), restart(), freeze() and thaw()
//   canSicken          whether servers also have toggleSickness(), and fail every call at once while sick
//   client             the driver's client
//   call(n)            makes call number n, counting from 0; throws an AssertionError for a wrong answer
//   verify()           once all is well again: asserts that no acknowledged write was lost and that none ran twice
//   stop()             stops the servers and proxies
// It keeps its record of calls in a `Ledger`, which is off the heap that is being measured.
import assert, { AssertionError } from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { MillpondError } from 'millpond';
import { until } from '../support/loopback.js';
import { FAULTS } from '../support/proxy.js';
import { seeded } from '../support/random.js';

const CALL_TIMEOUT_MS = 600;
const LATE_MS = 250;
const CALLERS = 200;
/** One fault in this many is done to a server, not to a connection. */
const SERVER_FAULT_EVERY = 25;
/** An overload is this many further calls, whose callers do not wait for one another. */
const FLOOD_CALLS = 15_000;
/** Compiled code and caches stay; a leak of 8 bytes a call, over a million calls, does not fit. */
const HEAP_SLACK_BYTES = 6e6;

/** Node lists only the timers that hold the process, and ours mostly do not. */
function countTimers() {
  const timers = new Set();
  const live = () => {
    for (const timer of timers) if (timer._destroyed) timers.delete(timer);
    return timers.size;
  };
  for (const name of ['setTimeout', 'setInterval']) {
    const original = globalThis[name];
    globalThis[name] = (...args) => {
      if (timers.size % 4096 === 4095) live();
      const timer = original(...args);
      timers.add(timer);
      return timer;
    };
  }
  return live;
}

async function injectFault(number, { proxies, servers, canSicken }, random, flood) {
  if (number % (2 * SERVER_FAULT_EVERY) === 12) return flood().then(() => 'overload');
  if (number % SERVER_FAULT_EVERY === 20 && canSicken) {
    const server = random.pick(servers);
    server.toggleSickness();
    await sleep(CALL_TIMEOUT_MS);
    server.toggleSickness();
    return 'sickness';
  }
  if (number % SERVER_FAULT_EVERY === 4) {
    const server = random.pick(servers);
    const kills = Math.floor(number / SERVER_FAULT_EVERY) % 2 === 0;
    await (kills ? server.kill() : server.freeze());
    await sleep(kills ? 50 + random.below(300) : CALL_TIMEOUT_MS / 2 + random.below(CALL_TIMEOUT_MS));
    await (kills ? server.restart() : server.thaw());
    return kills ? 'kill' : 'freeze';
  }
  const fault = random.pick(Object.keys(FAULTS));
  const pairs = await until(
    () => proxies.some((proxy) => proxy.pairs.size > 0) && proxies.flatMap((proxy) => [...proxy.pairs]),
  );
  for (const pair of random() < 0.2 ? pairs : [random.pick(pairs)]) FAULTS[fault](pair);
  return fault;
}

async function drive(scenario, { calls, faults, seed }) {
  const random = seeded(seed);
  const report = { answered: 0, failed: {}, faults: {}, latestMs: 0 };
  let next = 0;
  let over = false;
  let wrong;
  const tally = (counts, key) => (counts[key] = (counts[key] ?? 0) + 1);
  /** Makes the next call, and says whether it was answered. */
  const call = async () => {
    const began = performance.now();
    const failure = await scenario.call(next++).then(
      () => undefined,
      (error) => ({ error }),
    );
    report.latestMs = Math.max(report.latestMs, Math.round(performance.now() - began - CALL_TIMEOUT_MS));
    if (failure === undefined) return ++report.answered;
    if (!(failure.error instanceof MillpondError)) [wrong, over] = [wrong ?? failure.error, true];
    tally(report.failed, failure.error instanceof AssertionError ? 'wrong' : failure.error?.code);
    return false;
  };
  const caller = async () => {
    while (!over) if (!(await call())) await sleep(20);
  };
  const flood = async () => {
    const calls = [];
    while (calls.length < FLOOD_CALLS) {
      for (let n = 0; n < 500; n++) calls.push(call());
      await sleep(1);
    }
    await Promise.all(calls);
  };
  const callers = Array.from({ length: CALLERS }, caller);
  try {
    for (let number = 0; number < faults && !over; number++) {
      // Each fault meets a client that has recovered from the last, which proves that it does.
      const due = report.answered + calls / faults;
      await until(() => over || report.answered >= due, 60_000);
      tally(report.faults, await injectFault(number, scenario, random, flood));
    }
  } finally {
    over = true;
    await Promise.all(callers);
  }
  if (wrong !== undefined) throw wrong;
  return report;
}

/** Needs `--expose-gc`. Throws if anything did not hold, and otherwise returns the figures. */
export async function soak(open, plan) {
  const liveTimers = countTimers();
  const measure = async () => {
    await sleep(300);
    // Counted first, since that lets go of the timers that have fired.
    const timers = liveTimers();
    globalThis.gc();
    return { heap: process.memoryUsage().heapUsed, timers, files: readdirSync('/dev/fd').length };
  };
  const run = async (size) => {
    const scenario = await open({ callTimeoutMs: CALL_TIMEOUT_MS });
    try {
      const before = await measure();
      const report = await drive(scenario, size);
      for (const proxy of scenario.proxies) proxy.inject('close');
      await scenario.verify();
      // With the client still open, or a leak inside it would go with it.
      const heapGrowth = (await measure()).heap - before.heap;
      const { waiting, leases, queuedBytes } = scenario.client.stats();
      assert.deepEqual({ waiting, leases, queuedBytes }, { waiting: 0, leases: 0, queuedBytes: 0 });
      await scenario.client.close();
      await until(() => scenario.proxies.every((proxy) => proxy.pairs.size === 0));
      return { ...report, heapGrowth };
    } finally {
      await scenario.client.close({ timeoutMs: 0 });
      await scenario.stop();
    }
  };
  // Node opens some descriptors on first use and keeps them, so the baseline follows a short run.
  await run({ calls: 2000, faults: 1, seed: plan.seed });
  const before = await measure();
  const report = await run(plan);
  const after = await measure();
  const figures = { ...report, timersLeft: after.timers - before.timers, descriptorsLeft: after.files - before.files };
  const held = figures.heapGrowth < HEAP_SLACK_BYTES && figures.timersLeft <= 0 && figures.descriptorsLeft <= 0;
  assert.ok(held, `something leaked: ${JSON.stringify(figures)}`);
  assert.ok(!plan.timed || figures.latestMs <= LATE_MS, `a call outlived its deadline: ${JSON.stringify(figures)}`);
  return figures;
}
