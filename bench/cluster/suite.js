// Three C++ Thrift servers on loopback. The first two cases watch one client through a fault, in this process;
// the last two race contenders as the other suites do.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectThrift } from 'millpond/thrift';
import { Lab, missing, startServer } from '../../test/thrift/servers.js';
import { median, node, printHeader, printRow, race, selected } from '../harness.js';

const contender = (...args) => node(new URL('contender.js', import.meta.url), ...args);

/** Runs `script` while 1,000 callers call, half of them a method named idempotent. */
async function underLoad(servers, script) {
  const service = await connectThrift({ nodes: servers.map(({ address }) => address), idempotent: ['whoami'] });
  const lab = service.client(Lab);
  const seen = { answers: 0, lastFrom: {}, failed: { whoami: 0, add: 0 } };
  let over = false;
  const callers = Array.from({ length: 1000 }, async (_, index) => {
    const method = index % 2 ? 'whoami' : 'add';
    while (!over) {
      try {
        if (method === 'add') await lab.add(1, 2);
        else seen.lastFrom[await lab.whoami()] = seen.answers;
        seen.answers++;
      } catch {
        seen.failed[method]++;
      }
    }
  });
  await sleep(1500);
  const result = await script(seen);
  over = true;
  await Promise.all(callers);
  await service.close();
  return result;
}

const killed = (servers) =>
  underLoad(servers, async (seen) => {
    await servers[0].kill();
    await sleep(6000);
    const last = seen.lastFrom[servers[0].address];
    await servers[0].restart();
    const back = performance.now();
    while (seen.lastFrom[servers[0].address] === last && performance.now() - back < 20_000) await sleep(10);
    const seconds = ((performance.now() - back) / 1000).toFixed(1);
    return `${seen.failed.whoami} idempotent and ${seen.failed.add} other calls failed; traffic ${seconds} s after its return`;
  });

const frozen = (servers) =>
  underLoad(servers, async (seen) => {
    const answersIn = async (ms) => -seen.answers + (await sleep(ms).then(() => seen.answers));
    const before = await answersIn(500);
    servers[0].freeze();
    await sleep(500);
    const after = await answersIn(500);
    servers[0].thaw();
    return `${Math.round((100 * after) / before)} % in the second half of the first second`;
  });

async function slow(servers) {
  const nodes = servers.map(({ address }) => address).join(',');
  const contenders = { millpond: contender('millpond', nodes), peer: contender('round-robin', nodes) };
  const rounds = await race(contenders, { callers: 12, p99: true }, { roundMs: 1000 });
  const [ours, theirs] = [rounds.millpond, rounds.peer].map((each) => median(each.map(({ p99 }) => p99)));
  return `p99 ${ours.toFixed(1)} ms against ${theirs.toFixed(1)} ms: ${(theirs / ours).toFixed(1)}x`;
}

async function cost(servers) {
  // Thirty connections either way, so that only the choosing differs.
  const contenders = {
    one: contender('millpond', servers[0].address, 30),
    three: contender('millpond', servers.map(({ address }) => address).join(','), 10),
  };
  const rounds = await race(contenders, { callers: 100 }, { roundMs: 1000 });
  const [one, three] = [rounds.one, rounds.three].map((each) =>
    median(each.map(({ cpuMicros, count }) => cpuMicros / count)),
  );
  return `${three.toFixed(2)} µs against ${one.toFixed(2)} µs a call: ${((three / one - 1) * 100).toFixed(1)} %`;
}

const CASES = [
  [
    'One of three nodes killed under 1,000 callers',
    killed,
    'no idempotent call fails, at most the 10 in flight of the others; 5 s',
  ],
  ['One node frozen: throughput', frozen, '60 % within a second'],
  [
    'One node ten times slower (20 ms), 12 callers, against round-robin over generic-pool',
    slow,
    '2x',
    [20_000, 2000, 2000],
  ],
  ['Client CPU with three nodes against one', cost, 'under 10 % more'],
];

export default async function suite() {
  if (missing('cpp')) return console.log(`Skipped: ${missing('cpp')}`);
  printHeader(['Case', 'Measured', 'Goal']);
  for (const [title, run, goal, delays = [0, 0, 0]] of CASES) {
    if (!selected(title)) continue;
    const servers = await Promise.all(delays.map((delayMicros) => startServer({ runtime: 'cpp', delayMicros })));
    printRow(title, await run(servers), goal);
    await Promise.all(servers.map((server) => server.kill()));
  }
}
