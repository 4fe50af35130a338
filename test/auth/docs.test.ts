import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openServices } from 'millpond/services';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { missing as noKudu, startCluster } from '../kudu/servers.js';
import { examplesIn } from '../support/docs.js';
import { describeNeeding } from '../support/needs.js';
import { Lab } from '../thrift/servers.js';
import { certificate } from '../thrift/toolchain.js';
import { kuduFlags } from './kdc.js';
import { missing, useKdc } from './rig.js';
import { missing as noJava, startSecureLab } from './secure-lab.js';
import { serve } from './site.js';

const [password, kerberos, bearer, negotiate, kudu, ...untested] = examplesIn('docs/security.md', 'yaml');

describeNeeding('the configs in docs/security.md', missing ?? noJava ?? noKudu, () => {
  const kdc = useKdc();
  let lab;
  beforeAll(async () => {
    lab = await startSecureLab(['plain', 'auth-conf', 'negotiate'], kdc);
    kdc.add('report');
    writeFileSync(join(kdc.folder, 'hive'), 'report-secret\n');
    writeFileSync(join(kdc.folder, 'token'), 'abc\n');
  });
  afterAll(() => lab?.stop());

  async function open(config, address) {
    const file = join(kdc.folder, 'millpond.yaml');
    const here = config.replace(/\S+\.example\.com:\d+/, address).replaceAll('/run/secrets', kdc.folder);
    writeFileSync(file, `monitor: none\n${here.replace('service: hive', 'service: lab')}`);
    const services = await openServices(file);
    onTestFinished(() => services.close());
    return services;
  }

  it('are all run here', () => expect(untested).toEqual([]));

  it.each([
    ['plain', password, 'report auth'],
    ['auth-conf', kerberos, 'report@MILLPOND.TEST auth-conf'],
    ['negotiate', negotiate, 'report@MILLPOND.TEST'],
  ])('log in to a Thrift server: %s', async (mode, config, caller) => {
    expect(await (await open(config, lab.nodes[mode])).thrift('hive').client(Lab).whoami()).toBe(caller);
  });

  it('send a token over HTTPS', async () => {
    const tls = await certificate();
    const site = await serve({ tls });
    const services = await open(bearer.replace('tls: true', `tls: { caFile: ${tls.certFile} }`), site.address);
    await services.thrift('warehouse').client(Lab).whoami();
    const headers = { authorization: 'Bearer abc', 'x-team': 'reports' };
    expect(site.requests).toMatchObject([{ url: '/sql/1.0/warehouses/abc', headers }]);
  });

  it('log in to Kudu', async () => {
    const cluster = await startCluster({ tabletServers: 0, flags: kuduFlags(kdc), isReady() {} });
    onTestFinished(() => cluster.stop());
    expect(await (await open(kudu, cluster.addresses)).kudu('events').listTables()).toEqual([]);
  });
});
