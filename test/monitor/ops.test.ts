import { spawn, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT } from '../support/script.js';
import { missing, scrape } from './prometheus.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const VARIABLES = { $job: '.*', $pool: '.*', $__rate_interval: '1m' };

/** Runs the demo until the test ends, and gives the address of its page. */
async function startDemo() {
  const options = { cwd: ROOT, detached: true, stdio: ['ignore', 'pipe', 'ignore'] };
  const demo = spawn(process.execPath, ['examples/demo/main.js', '--watch'], options);
  // Its own process group, so that its servers go with it.
  onTestFinished(() => void process.kill(-demo.pid, 'SIGKILL'));
  let printed = '';
  demo.stdout.on('data', (chunk) => (printed += chunk));
  return until(() => /http:\/\/\S+\//.exec(printed)?.[0], 30_000);
}

describeNeeding('the files in ops/', missing, () => {
  it('has alerts that fire, and stay silent, as promtool expects', () => {
    const { status, stdout, stderr } = spawnSync('promtool', ['test', 'rules', 'test/monitor/rules.test.yaml'], {
      cwd: ROOT,
      encoding: 'utf8',
    });
    expect([status, stdout + stderr]).toEqual([0, expect.stringContaining('SUCCESS')]);
    const alerts = parse(read('ops/prometheus-rules.yaml')).groups[0].rules.flatMap(({ alert }) => alert ?? []);
    expect(alerts.filter((alert) => !read('test/monitor/rules.test.yaml').includes(alert))).toEqual([]);
  });

  it('has a dashboard whose every query finds data from the demo, and names only metrics that exist', async () => {
    const url = await startDemo();
    const query = await scrape(url);
    const { panels } = JSON.parse(read('ops/grafana-dashboard.json'));
    const queries = panels
      .flatMap(({ targets = [] }) => targets)
      .map(({ expr }) => expr.replace(/\$\w+/g, (name) => VARIABLES[name]));
    const withoutData = async () => {
      const results = await Promise.all(queries.map(query));
      return queries.filter((_, index) => results[index].every(({ value }) => value[1] === 'NaN'));
    };
    expect(queries.length).toBeGreaterThan(15);
    await expect.poll(withoutData, { timeout: 60_000, interval: 500 }).toEqual([]);

    const exposed = await (await fetch(`${url}metrics`)).text();
    const named = `${queries}${read('ops/prometheus-rules.yaml')}`.match(/(?<!:)millpond_\w+/g);
    const isExposed = (name) => exposed.includes(`# TYPE ${name.replace(/_(bucket|count)$/, '')} `);
    expect(named.filter((name) => !isExposed(name))).toEqual([]);
  }, 120_000);
});
