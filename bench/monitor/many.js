// Many services from one YAML file, each with one connection, and with the alerts and http monitors on.
// Opening and closing are timed once, and the rest as the median of five. "At rest" is the process's CPU time over
// three seconds with no calls. The page is timed in Chromium to its first chart, and then by its main thread's work.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openServices } from 'millpond/services';
import { missing, startBrowser } from '../../test/monitor/browser.js';
import { figure, median, printHeader, printRow, selected } from '../harness.js';

const REST_SECONDS = 3;

async function timed(work, times = 1) {
  const took = [];
  while (took.length < times) {
    const began = performance.now();
    await work();
    took.push(performance.now() - began);
  }
  return median(took);
}

/** How much a total grows in a second while nothing is asked of anyone. */
async function atRest(total) {
  const before = await total();
  await sleep(REST_SECONDS * 1000);
  return ((await total()) - before) / REST_SECONDS;
}

async function pageFigures(url) {
  if (missing) return {};
  const browser = await startBrowser();
  try {
    const page = await browser.newPage();
    const devTools = await page.context().newCDPSession(page);
    await devTools.send('Performance.enable', { timeDomain: 'threadTicks' });
    const busyMs = async () =>
      (await devTools.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
    return {
      'The page, to its first chart': await timed(() => page.goto(url).then(() => page.waitForSelector('canvas'))),
      'The page, CPU a second': await atRest(busyMs),
    };
  } finally {
    await browser.close();
  }
}

async function figuresFor(count, address, file) {
  const entry = (_, index) => `  s${index}:\n    type: thrift\n    nodes: [${address}]\n    pool: { min: 1, max: 4 }\n`;
  const entries = Array.from({ length: count }, entry).join('');
  writeFileSync(file, `monitor: [alerts, { type: http, port: 0 }]\nservices:\n${entries}`);
  let services;
  const get = (path) => timed(async () => (await fetch(services.monitoring.url + path)).arrayBuffer(), 5);
  return {
    '`openServices`': await timed(async () => (services = await openServices(file))),
    '`stats()`': await timed(() => services.stats(), 5),
    '`/metrics`': await get('metrics'),
    '`/health`': await get('health'),
    "The page's data": await get('live'),
    ...(await pageFigures(services.monitoring.url)),
    'At rest, CPU a second': await atRest(() => (process.cpuUsage().user + process.cpuUsage().system) / 1000),
    '`close()`': await timed(() => services.close()),
  };
}

export async function manyServices(address) {
  if (!selected('Many services')) return;
  const folder = mkdtempSync(join(tmpdir(), 'millpond-'));
  const measure = (count) => figuresFor(count, address, join(folder, 'millpond.yaml'));
  // The first run loads and compiles the code.
  await measure(100);
  const [few, many] = [await measure(100), await measure(1000)];
  rmSync(folder, { recursive: true });
  console.log();
  printHeader(['Many services', '100, ms', '1,000, ms', 'Growth']);
  for (const [title, ms] of Object.entries(many))
    printRow(title, figure(few[title]), figure(ms), `${(ms / few[title]).toFixed(1)}x`);
}
