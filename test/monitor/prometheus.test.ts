import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { Counter, Registry, register } from 'prom-client';
import { describe, expect, it } from 'vitest';
import { attachMonitors } from '../../src/monitor/index.js';
import { ByCall } from '../../src/monitor/metrics/by-call.js';
import { BOUNDS_MS, Histogram } from '../../src/monitor/metrics/histogram.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT, runScript } from '../support/script.js';
import { missing, scrape } from './prometheus.js';
import { ask, attach, closing, NASTY, plainPool, saved, textAt } from './support.js';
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

  it('shows what the http monitor serves, line for line', async () => {
    const [registry, pool] = [new Registry(), plainPool({ name: NASTY })];
    const monitoring = await attach(
      [pool],
      [
        { type: 'prometheus', registry },
        { type: 'http', listen: false },
      ],
    );
    await pool.use(() => {});
    expect(await ask(monitoring, '/metrics')).toBe((await registry.metrics()).replaceAll('\n\n', '\n'));
  });

  it('lets a second loaded copy of millpond share the registry, and take over a name', async () => {
    const monitor = { type: 'prometheus', registry: new Registry() };
    const limits = async () => (await monitor.registry.metrics()).match(/(?<=^millpond_max_connections).*/gm);
    const old = await attach([plainPool({ name: 'a', max: 1 }), plainPool({ name: 'b', max: 2 })], monitor);
    const second = await import(pathToFileURL(`${ROOT}dist/monitor/index.js`).href);
    expect(second.attachMonitors).not.toBe(attachMonitors);
    closing(await second.attachMonitors([plainPool({ name: 'a', max: 3 })], monitor));
    expect(await limits()).toEqual(['{pool="a"} 3', '{pool="b"} 2']);
    await old.close();
    expect(await limits()).toEqual(['{pool="a"} 3']);
  });

  it("gives a closed pool's name to its successor", async () => {
    const [monitor, first] = [{ type: 'prometheus', registry: new Registry() }, plainPool()];
    await attach([first], monitor);
    await first.close();
    await attach([plainPool({ max: 3 })], monitor);
    expect(await monitor.registry.metrics()).toContain('millpond_max_connections{pool="pool"} 3');
  });

  it("adds amounts over Node's cluster workers, and keeps flags at 0 or 1", async () => {
    const worker = saved({
      'worker.mjs': `
        import cluster from 'node:cluster';
        import { AggregatorRegistry } from '${pathToFileURL(createRequire(import.meta.url).resolve('prom-client')).href}';
        import { createPool } from '${pathToFileURL(`${ROOT}dist/index.js`).href}';
        import { attachMonitors } from '${pathToFileURL(`${ROOT}dist/monitor/index.js`).href}';
        new AggregatorRegistry();
        const good = createPool({ name: 'good', max: 4, create: () => ({}) });
        const mixed = createPool({ name: 'mixed', create: () => cluster.worker.id === 1 ? Promise.reject(new Error('no')) : {} });
        await attachMonitors([good, mixed], 'prometheus');
        await Promise.allSettled([good.acquire(), mixed.start()]);
        process.send('ready');`,
    });
    const printed = await runScript(`
      import cluster from 'node:cluster';
      import { once } from 'node:events';
      import { AggregatorRegistry } from 'prom-client';
      const registry = new AggregatorRegistry();
      cluster.setupPrimary({ exec: ${JSON.stringify(worker)}, execArgv: [] });
      const workers = [cluster.fork(), cluster.fork(), cluster.fork()];
      await Promise.all(workers.map((worker) => once(worker, 'message')));
      console.log(await registry.clusterMetrics());
      for (const worker of workers) worker.kill();`);
    expect(printed.split('\n')).toEqual(
      expect.arrayContaining([
        'millpond_up{pool="good"} 1',
        'millpond_up{pool="mixed"} 0',
        'millpond_state{pool="good",state="well"} 1',
        'millpond_state{pool="mixed",state="down"} 1',
        'millpond_max_connections{pool="good"} 12',
        'millpond_leases{pool="good"} 3',
        'millpond_wait_seconds_count{pool="good"} 3',
      ]),
    );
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

describeNeeding('real Prometheus', missing, () => {
  it('finds nothing to complain of, and scrapes the right values', async () => {
    const { monitoring, good, bad } = await knownWork(NASTY, { type: 'http', port: 0 });
    const lint = spawnSync('promtool', ['check', 'metrics'], {
      input: await textAt(`${monitoring.url}metrics`),
      encoding: 'utf8',
    });
    expect([lint.status, lint.stdout + lint.stderr]).toEqual([0, '']);

    const query = await scrape(monitoring.url);
    const [up] = await query('millpond_up');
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
      millpond_limit_connections: 2,
      'millpond_state{state="degraded"}': 1,
      'sum(millpond_state)': 1,
      [`millpond_node_calls_total{node="${good}"}`]: 5,
      [`millpond_node_calls_total{node="${bad}"}`]: 0,
      [`millpond_node_failed_calls_total{node="${good}",code="SERVER_ERROR"}`]: 1,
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
