import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { FAMILIES } from '../../src/monitor/metrics/exposition.js';
import { DB_CALL_DURATION, DURATIONS, FIGURES } from '../../src/monitor/metrics/figures.js';
import { MONITOR_OPTIONS } from '../../src/monitor/options.js';
import { STATES } from '../../src/monitor/states.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { freePort } from '../support/loopback.js';
import { labServer, saved } from './support.js';

const MONITORING = 'docs/monitoring.md';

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

  it('names every metric, state and every option', () => {
    const page = readFileSync(new URL(`../../${MONITORING}`, import.meta.url), 'utf8');
    const names = [
      ...FAMILIES.map(({ name }) => name.slice('millpond_'.length)),
      ...[...FIGURES, ...Object.values(DURATIONS)].map(({ otel }) => otel),
      DB_CALL_DURATION,
      ...STATES,
      ...Object.values(MONITOR_OPTIONS).flatMap(Object.keys),
    ];
    expect(names.filter((name) => !page.includes(`\`${name}\``) && !page.includes(`\`${name}{`))).toEqual([]);
  });
});
