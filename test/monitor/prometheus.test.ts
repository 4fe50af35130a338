import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { Counter, Registry, register } from 'prom-client';
import { describe, expect, it, onTestFinished } from 'vitest';
import { attachMonitors } from '../../src/monitor/index.js';
import { ByCall } from '../../src/monitor/metrics/by-call.js';
import { BOUNDS_MS, Histogram } from '../../src/monitor/metrics/histogram.js';
import { freePort, until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { findProgram } from './programs.js';
import { attach, NASTY, plainPool, saved, textAt } from './support.js';
import { knownWork } from './work.js';

describe('the prometheus monitor', () => {
  it("shares the user's registry among lists of monitors, and leaves it as it was", async () => {
    const registry = new Registry();
    new Counter({ name: 'mine_total', help: 'Mine', registers: [registry] });
    const before = await registry.metrics();
    const monitor = { type: 'prometheus', registry };
    const a = await attach([plainPool({ name: 'a' })], monitor);
    const b = await attach([plainPool({ name: 'b', max: 3 })], monitor);
    await expect(attachMonitors([plainPool({ name: 'a' })], monitor)).rejects.toThrow('already has a pool named "a"');
    expect(await registry.metrics()).toContain(
      'millpond_max_connections{pool="a"} 10\nmillpond_max_connections{pool="b"} 3',
    );
    await a.close();
    expect(await registry.metrics()).not.toContain('pool="a"');
    await b.close();
    expect(await registry.metrics()).toBe(before);
  });

  it("uses prom-client's global registry by default", async () => {
    await attach([plainPool()], 'prometheus');
    expect(await register.metrics()).toContain('millpond_waiting{pool="pool"} 0');
  });

  it("keeps a registry's default labels, and has all its own in the registry's JSON", async () => {
    const registry = new Registry();
    registry.setDefaultLabels({ app: 'mine', pool: 'never' });
    await attach([plainPool({ name: 'a' })], { type: 'prometheus', registry });
    expect(await registry.metrics()).toContain('millpond_wait_seconds_bucket{le="0",app="mine",pool="a"} 0');
    const waits = (await registry.getMetricsAsJSON()).find(({ name }) => name === 'millpond_wait_seconds');
    expect(waits.values[0].labels).toEqual({ le: 0, app: 'mine', pool: 'a' });
  });

  it('names counters rightly in OpenMetrics', async () => {
    const registry = new Registry(Registry.OPENMETRICS_CONTENT_TYPE);
    await attach([plainPool()], { type: 'prometheus', registry });
    expect(await registry.metrics()).toContain(
      '# TYPE millpond_timeouts counter\nmillpond_timeouts_total{pool="pool"} 0',
    );
  });

  it('puts each duration in every bucket that holds it', () => {
    const duration = fc.oneof(fc.constantFrom(...BOUNDS_MS), fc.double({ min: 0, max: 60_000, noNaN: true }));
    const property = fc.property(fc.array(duration), (durations) => {
      const histogram = new Histogram();
      for (const ms of durations) histogram.record(ms);
      expect(histogram.cumulative()).toEqual(
        [...BOUNDS_MS, Infinity].map((bound) => durations.filter((ms) => ms <= bound).length),
      );
    });
    fc.assert(property, { seed: 1 });
  });

  it('counts methods past the five hundredth together', () => {
    const calls = new ByCall((method) => method);
    for (let i = 0; i < 2000; i++) calls.get(`m${i}`, undefined);
    expect([calls.values.length, calls.get('m499', undefined), calls.get('m500', undefined)]).toEqual([
      501,
      'm499',
      '_OTHER',
    ]);
  });
});

const missing = !(findProgram('prometheus') && findProgram('promtool')) && 'needs prometheus and promtool';

describeNeeding('real Prometheus', missing, () => {
  it('finds nothing to complain of, and scrapes the right values', async () => {
    const { monitoring, good, bad } = await knownWork(NASTY, { type: 'http', port: 0 });
    const lint = spawnSync('promtool', ['check', 'metrics'], {
      input: await textAt(`${monitoring.url}metrics`),
      encoding: 'utf8',
    });
    expect([lint.status, lint.stdout + lint.stderr]).toEqual([0, '']);

    const job = {
      job_name: 'millpond',
      scrape_interval: '200ms',
      static_configs: [{ targets: [new URL(monitoring.url).host] }],
    };
    const file = saved({ 'prometheus.yml': JSON.stringify({ scrape_configs: [job] }) });
    const address = `127.0.0.1:${await freePort()}`;
    const flags = [
      `--config.file=${file}`,
      `--storage.tsdb.path=${join(dirname(file), 'data')}`,
      `--web.listen-address=${address}`,
    ];
    const prometheus = spawn('prometheus', flags, { stdio: 'ignore' });
    const exited = once(prometheus, 'exit');
    onTestFinished(() => prometheus.kill('SIGKILL') && exited);
    const query = async (promql) => {
      const response = await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(promql)}`);
      return (await response.json()).data.result;
    };
    const [up] = await until(
      () =>
        query('millpond_up').then(
          (found) => found.length > 0 && found,
          () => false,
        ),
      40_000,
    );
    expect(up.metric.pool).toBe(NASTY);
    expect(await query('fake_metric')).toEqual([]);

    const expected = {
      millpond_size: 2,
      'millpond_connections{state="idle"}': 1,
      'millpond_connections{state="active"}': 1,
      millpond_waiting: 0,
      millpond_timeouts_total: 1,
      millpond_invalid_total: 0,
      'millpond_connect_failures_total >= bool 3': 1,
      [`millpond_node_up{node="${good}"}`]: 1,
      [`millpond_node_up{node="${bad}"}`]: 0,
      millpond_wait_seconds_count: 7,
      millpond_use_seconds_count: 6,
      'millpond_connect_seconds_count == bool millpond_created_total': 1,
      'millpond_call_seconds_count{method="add",code="OK"}': 3,
      'millpond_call_seconds_count{method="refuse",code="SERVER_ERROR"}': 1,
      'millpond_call_seconds_bucket{method="sleep",le="0.1"}': 0,
      'millpond_call_seconds_bucket{method="sleep",le="30"}': 1,
    };
    const found = await Promise.all(
      Object.keys(expected).map(async (promql) => [promql, Number((await query(promql))[0]?.value[1])]),
    );
    expect(Object.fromEntries(found)).toEqual(expected);
  }, 60_000);
});
