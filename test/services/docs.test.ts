import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DURATIONS, FIGURES } from '../../src/monitor/metrics/figures.js';
import { MONITOR_OPTIONS } from '../../src/monitor/options.js';
import { millpond } from '../cli/run.js';
import * as kudu from '../kudu/servers.js';
import { labServer, saved } from '../monitor/support.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { freePort } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { settingsOf } from './support.js';

const [SERVICES, MONITORING] = ['docs/services.md', 'docs/monitoring.md'];

describeNeeding(`the first example of ${SERVICES}`, kudu.missing, () => {
  it('calls Thrift and Kudu from one file', async () => {
    const [thrift, cluster] = await Promise.all([labServer(), kudu.startCluster()]);
    onTestFinished(() => cluster.stop());
    const config = examplesIn(SERVICES, 'yaml')[0]
      .replace('127.0.0.1:9090', thrift.address)
      .replace('127.0.0.1:7051', cluster.addresses)
      .replace('127.0.0.1:10001', `127.0.0.1:${await freePort()}`);
    const replace = {
      './gen-nodejs/Calculator.js': './test/thrift/gen-nodejs/Lab.js',
      'millpond.yaml': saved({ f: config }),
    };
    expect(await runExamples(examplesIn(SERVICES), { replace, env: { GRIDDB_PASSWORD: 'p' } })).toBe(
      "3\n[]\n[ 'calculator', 'metrics', 'sensors' ]",
    );
  }, 90_000);
});

describe(SERVICES, () => {
  const [, anchored, bad] = examplesIn(SERVICES, 'yaml');

  it('shares settings through an anchor', async () => {
    const shared = { protocol: 'compact', pool: { max: 4 } };
    expect(await settingsOf(anchored, { PROTOCOL: 'compact' })).toMatchObject({
      orders: { ...shared, callTimeoutMs: 30_000 },
      billing: { ...shared, callTimeoutMs: 2000 },
    });
  });

  it('shows the real error for its bad file', async () => {
    const { stderr } = await millpond(['check', 'millpond.yaml'], { cwd: dirname(saved({ 'millpond.yaml': bad })) });
    expect(stderr).toBe(`millpond: ${examplesIn(SERVICES, 'text')[0]}`);
  });
});

describe(MONITORING, () => {
  const [attaching, mounting, tracing, own] = examplesIn(MONITORING);

  it('attaches monitors to a pool', async () => expect(await runExamples(attaching)).toBe('200 []'));

  it('mounts the routes in a server', async () => {
    const before = attaching.slice(0, attaching.indexOf('const monitoring'));
    const after = `
      await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve).unref());
      const at = async (path) => (await fetch('http://127.0.0.1:' + server.address().port + path)).text();
      console.log(JSON.parse(await at('/pools/health')).healthy, await at('/'));
      server.closeAllConnections();`;
    expect(await runExamples(mounting, { before, after })).toBe('true mine');
  });

  it('opens its file, with a monitor of its own and a listener to calls', async () => {
    const config = examplesIn(MONITORING, 'yaml')[0]
      .replace('127.0.0.1:9090', (await labServer()).address)
      .replace('9464', '0');
    const file = saved({ f: config, 'my-monitor.js': own, 'package.json': '{ "type": "module" }' });
    const after = `
      import { openServices } from 'millpond/services';
      import Lab from './test/thrift/gen-nodejs/Lab.js';
      const services = await openServices(${JSON.stringify(file)});
      await services.thrift('calculator').client(Lab).sleep(1100);
      await services.close();`;
    const printed = await runExamples(tracing, { after, env: { ALERT_URL: `http://127.0.0.1:${await freePort()}` } });
    expect(printed).toMatch(/^calculator: \d waiting\n.*calculator sleep 1\n.*closed$/s);
  });

  it('names every metric and every option', () => {
    const page = readFileSync(new URL(`../../${MONITORING}`, import.meta.url), 'utf8');
    const names = [
      ...[...FIGURES, ...Object.values(DURATIONS)].flatMap(({ prometheus, otel }) => [prometheus.slice(9), otel]),
      ...Object.values(MONITOR_OPTIONS).flatMap(Object.keys),
    ];
    expect(names.filter((name) => !page.includes(`\`${name}\``) && !page.includes(`\`${name}{`))).toEqual([]);
  });
});
