import { dirname } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { millpond } from '../cli/run.js';
import * as kudu from '../kudu/servers.js';
import { labServer, saved } from '../monitor/support.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { freePort } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { settingsOf } from './support.js';

const SERVICES = 'docs/services.md';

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
