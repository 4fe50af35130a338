// What monitors cost pooled small Thrift calls: add(1, 2) from 100 callers over 10 connections to the C++ server,
// through a config. Each setting runs in its own process beside a bare `connectThrift`, in alternating rounds,
// with /metrics scraped once a round where `http` is on. The ratio is the median of the rounds' ratios of calls
// a second; the CPU figure is the client's alone. The first row shows the noise too.
import { missing, startServer } from '../../test/thrift/servers.js';
import { figure, median, node, printHeader, printRow, race, rateOf, selected } from '../harness.js';
import { manyServices } from './many.js';

/** A few per cent show only over many short rounds, and over several pairs of processes. */
const RACES = 6;
const EVERY = 'console,alerts,http,prometheus,opentelemetry';

const CASES = [
  { title: 'No monitor', monitors: 'none' },
  { title: 'The defaults: console and alerts', monitors: 'console,alerts', goal: 0.95 },
  { title: 'Every monitor, with no OpenTelemetry SDK', monitors: EVERY, goal: 0.95 },
  { title: "Every monitor, and the SDK's metrics", monitors: EVERY, sdk: 'metrics', goal: 0.95 },
  { title: "Every monitor, and the SDK's spans for 1 call in 100", monitors: EVERY, sdk: 'spans,sampled', goal: 0.95 },
  {
    title: "Every monitor, and the SDK's metrics and a span per call",
    monitors: EVERY,
    sdk: 'metrics,spans',
    goal: 0.95,
  },
];

const cpuPerCall = (rounds) => figure(median(rounds.map(({ cpuMicros, count }) => cpuMicros / count)));

async function overhead(address) {
  const client = (monitors, sdk = '') => node(new URL('client.js', import.meta.url), address, monitors, sdk);
  printHeader(['Monitors', 'Calls a second', 'Bare driver', 'Ratio', 'Goal', 'CPU µs a call', 'Bare driver']);
  for (const { title, monitors, sdk, goal } of CASES.filter((each) => selected(each.title))) {
    const contenders = { on: client(monitors, sdk), off: client('') };
    const races = [];
    while (races.length < RACES)
      races.push(await race(contenders, { callers: 100 }, { roundMs: 200, warmUpRounds: 5 }));
    const [on, off] = ['on', 'off'].map((side) => races.flatMap((rounds) => rounds[side]));
    const ratio = median(on.map((round, index) => rateOf([round]) / rateOf([off[index]])));
    const verdict = goal === undefined ? '' : `${goal}x${ratio < goal ? ', missed' : ''}`;
    printRow(
      title,
      figure(rateOf(on)),
      figure(rateOf(off)),
      `${ratio.toFixed(2)}x`,
      verdict,
      cpuPerCall(on),
      cpuPerCall(off),
    );
  }
}

export default async function suite() {
  if (missing('cpp')) return console.log(`Skipped: ${missing('cpp')}`);
  const server = await startServer({ runtime: 'cpp', kind: 'nonblocking' });
  try {
    await overhead(server.address);
    await manyServices(server.address);
  } finally {
    await server.kill();
  }
}
