// What monitors cost pooled small Thrift calls: add(1, 2) from 100 callers over 10 connections to the C++ server,
// through a config. Each setting runs in its own process beside one with `monitor: none`, in alternating rounds,
// with /metrics scraped once a round where `http` is on. The ratio is the median of the rounds' ratios of calls
// a second; the CPU figure is the client's alone. The first row races two equal processes, and so shows the noise.
// The last table times opening many services from a file, and one scrape of them.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openServices } from 'millpond/services';
import { missing, startServer } from '../../test/thrift/servers.js';
import { figure, median, node, printHeader, printRow, race, rateOf, selected } from '../harness.js';

const EVERY = 'console,alerts,http,prometheus,opentelemetry';

const CASES = [
  { title: 'No monitor', monitors: 'none' },
  { title: 'The defaults: console and alerts', monitors: 'console,alerts', goal: 0.95 },
  { title: 'Every monitor, with no OpenTelemetry SDK', monitors: EVERY, goal: 0.95 },
  { title: "Every monitor, and the SDK's metrics", monitors: EVERY, sdk: 'metrics', goal: 0.95 },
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
  printHeader(['Monitors', 'Calls a second', 'With none', 'Ratio', 'Goal', 'CPU µs a call', 'With none']);
  for (const { title, monitors, sdk, goal } of CASES.filter((each) => selected(each.title))) {
    const { on, off } = await race({ on: client(monitors, sdk), off: client('none') }, { callers: 100 });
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

async function timed(work) {
  const began = performance.now();
  return [await work(), figure(performance.now() - began)];
}

async function manyServices(address) {
  const folder = mkdtempSync(join(tmpdir(), 'millpond-'));
  const file = join(folder, 'millpond.yaml');
  console.log();
  printHeader(['Work', 'Open, ms', 'Scrape, ms', 'Close, ms']);
  for (const [count, lazy] of [
    [100, false],
    [1000, false],
    [1000, true],
    [10_000, true],
  ]) {
    const title = `${figure(count)} services, ${lazy ? 'lazy' : 'each connecting'}`;
    if (!selected(title)) continue;
    const entry = (_, index) =>
      `  s${index}:\n    type: thrift\n    nodes: [${address}]\n    lazy: ${lazy}\n    pool: { max: 4 }\n`;
    writeFileSync(
      file,
      `monitor: [alerts, { type: http, port: 0 }]\nservices:\n${Array.from({ length: count }, entry).join('')}`,
    );
    const [services, open] = await timed(() => openServices(file));
    const [, scrape] = await timed(async () => (await fetch(`${services.monitoring.url}metrics`)).arrayBuffer());
    const [, close] = await timed(() => services.close());
    printRow(title, open, scrape, close);
  }
  rmSync(folder, { recursive: true });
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
