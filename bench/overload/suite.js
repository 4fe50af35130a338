// Open-loop load past capacity, a node that fails fast, and a stall of our own process, all with default settings.
import { setTimeout as sleep } from 'node:timers/promises';
import { attachMonitors } from 'millpond/monitor';
import { connectThrift } from 'millpond/thrift';
import { Lab, startServer } from '../../test/thrift/servers.js';
import { figure, load, median, printHeader, printRow, selected } from '../harness.js';
import { offer } from './open-loop.js';
import { DEADLINE_MS, SYSTEMS } from './systems.js';

/** How many times capacity is offered, and for how long: a mild overload takes long to fill a second's queue. */
const LOADS = [
  [1.2, 8000],
  [2, 6000],
  [10, 4000],
];
const RECOVERY_MS = 2000;
const CHECK_MS = 500;
const DEADLINES = {
  '`timeoutMs`': () => ({ timeoutMs: DEADLINE_MS }),
  signal: () => ({ signal: AbortSignal.timeout(DEADLINE_MS) }),
};

const inTime = ({ tookMs }) => tookMs <= DEADLINE_MS;
const verdict = (goal, isMet) => `${goal}${isMet ? '' : ', missed'}`;

async function using(open, work) {
  const client = await open();
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}

async function capacityOf({ call }) {
  const run = (ms) => load({ callers: 20, ms }, (n) => call(n));
  await run(1000);
  const began = performance.now();
  return ((await run(2000)).count * 1000) / (performance.now() - began);
}

/** Overloads a client, then offers half of capacity. */
async function overload({ call }, capacity, [times, ms], options) {
  const heavy = await offer(capacity * times, ms, (n) => call(n, options?.()));
  const calm = options && (await offer(capacity / 2, RECOVERY_MS + CHECK_MS, (n) => call(n, options())));
  await Promise.all([heavy.ended, calm?.ended]);
  const successes = heavy.calls.filter((one) => inTime(one) && one.at + one.tookMs <= ms);
  return {
    share: successes.length / ((capacity * ms) / 1000),
    medianMs: median(successes.map(({ tookMs }) => tookMs)) ?? Infinity,
    isWell: calm?.calls.every((one) => one.at < RECOVERY_MS || inTime(one)),
  };
}

async function pastCapacity({ title, start, missing }) {
  const titleOf = (times, by) => `${title}, ${times} times capacity, by ${by}`;
  const loads = LOADS.filter(([times]) => Object.keys(DEADLINES).some((by) => selected(titleOf(times, by))));
  if (loads.length === 0) return;
  if (missing) return printRow(title, `Skipped: ${missing}`);
  const { ours, peer, stop } = await start();
  const capacity = await using(ours, capacityOf);
  for (const level of loads) {
    const theirs = peer && level[0] >= 2 && (await using(peer, (client) => overload(client, capacity, level)));
    for (const [by, options] of Object.entries(DEADLINES)) {
      if (!selected(titleOf(level[0], by))) continue;
      const { share, medianMs, isWell } = await using(ours, (client) => overload(client, capacity, level, options));
      printRow(
        titleOf(level[0], by),
        figure(capacity),
        verdict(`${Math.round(share * 100)} %`, share >= 0.9),
        verdict(`${figure(medianMs)} ms`, !theirs || medianMs <= theirs.medianMs / 5),
        theirs ? `${Math.round(theirs.share * 100)} %, ${figure(theirs.medianMs)} ms` : '',
        isWell ? 'yes' : 'no, missed',
      );
    }
  }
  await stop();
}

async function withNodes(count, options, work) {
  const servers = await Promise.all(Array.from({ length: count }, () => startServer()));
  const service = await connectThrift({ nodes: servers.map(({ address }) => address), ...options });
  try {
    return await work(service, servers);
  } finally {
    await service.close();
    await Promise.all(servers.map((server) => server.kill()));
  }
}

async function failingFast(service, [sick]) {
  const lab = service.client(Lab);
  await offer(300, 1000, () => lab.whoami());
  sick.toggleSickness();
  const { calls, ended } = await offer(300, 8000, () => lab.whoami());
  await ended;
  sick.toggleSickness();
  let backMs = Infinity;
  const recovered = performance.now();
  const note = (name) => name === sick.address && (backMs = Math.min(backMs, performance.now() - recovered));
  while (backMs === Infinity && performance.now() - recovered < 20_000)
    await offer(300, 200, () => lab.whoami().then(note));
  const percent = (100 * calls.filter(({ tookMs }) => tookMs === undefined).length) / calls.length;
  const measured = `${percent.toFixed(2)} % failed; back after ${(backMs / 1000).toFixed(1)} s`;
  return [measured, verdict('under 2 %; 5 s', percent < 2 && backMs <= 5000)];
}

async function stalled(service) {
  const seen = { failed: 0, setAside: 0, alerts: 0 };
  const monitors = await attachMonitors([service], { type: 'alerts', onAlert: () => seen.alerts++ });
  service.subscribe(({ type }) => type === 'setAside' && seen.setAside++);
  const lab = service.client(Lab);
  await load({ callers: 30, ms: 500 }, () => lab.sleep(20));
  const calls = Array.from({ length: 30 }, () => lab.sleep(20).catch(() => seen.failed++));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
  await Promise.all([...calls, sleep(3000)]);
  await monitors.close();
  const measured = `${seen.failed} of 30 calls failed, ${seen.setAside} nodes set aside, ${seen.alerts} alerts`;
  return [measured, verdict('none', seen.failed + seen.setAside + seen.alerts === 0)];
}

const FAULTS = [
  ['One of 3 nodes fails fast, 300 calls a second for 8 s', () => withNodes(3, {}, failingFast)],
  ['One of 10 nodes fails fast, 300 calls a second for 8 s', () => withNodes(10, {}, failingFast)],
  ['A 2 s stall of our process, with 1 s deadlines', () => withNodes(3, { callTimeoutMs: DEADLINE_MS }, stalled)],
];

export default async function suite() {
  printHeader([
    'Load',
    'Capacity, per second',
    'Succeeded, of capacity',
    'Median success',
    'generic-pool',
    'Well 2 s later',
  ]);
  for (const system of SYSTEMS) await pastCapacity(system);
  console.log();
  printHeader(['Case', 'Measured', 'Goal']);
  for (const [title, run] of FAULTS) if (selected(title)) printRow(title, ...(await run()));
}
