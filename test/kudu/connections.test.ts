import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openServices } from 'millpond/services';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { startProxy } from '../support/proxy.js';
import { collect, connect, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { missing, startCluster } from './servers.js';

async function ownCluster(options) {
  const cluster = await startCluster(options);
  onTestFinished(() => cluster.stop());
  return cluster;
}

it('fails at start-up if no master answers, unless it is lazy', async () => {
  const masters = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const error = await failureOf(connect({ masters }));
  expect(error.code).toBe('CONNECT_FAILED');
  for (const master of masters) expect(error.message).toContain(master);
  const lazy = await connect({ masters, lazy: true, callTimeoutMs: 200 });
  await expect(lazy.get('a', 1)).rejects.toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: false });
});

it('says so when the port is not for Kudu calls', async () => {
  const web = createServer().listen(0, '127.0.0.1');
  await once(web, 'listening');
  onTestFinished(() => void web.close());
  await expect(connect({ masters: `127.0.0.1:${web.address().port}` })).rejects.toThrow('is this a Kudu RPC port?');
});

describeNeeding('connections to Kudu', missing, () => {
  const rig = useCluster({ flags: ['--rpc_default_keepalive_time_ms=1000'] });

  it('come from a config file', async () => {
    const services = await openServices({
      monitor: 'none',
      services: { db: { type: 'kudu', masters: rig.cluster.addresses } },
    });
    onTestFinished(() => services.close());
    expect(await services.kudu('db').get(await rig.table(SIMPLE, [{ id: 1 }]), 1)).toEqual({ id: 1, text: null });
  });

  it('take it as routine when a server closes an idle one', async () => {
    const table = await rig.table();
    const kudu = await rig.connect();
    await kudu.insert(table, { id: 1 });
    const events = [];
    kudu.subscribe(({ type }) => events.push(type));
    await until(() => kudu.stats().size === 0);
    expect(new Set(events)).toEqual(new Set(['destroyed']));
    await kudu.insert(table, { id: 2 });
  });

  it('name the advertised address of a tablet server that is out of reach, which addressMap cures', async () => {
    const advertised = `127.0.0.1:${await freePort()}`;
    const cluster = await ownCluster({ serverFlags: [`--rpc_advertised_addresses=${advertised}`] });
    const masters = cluster.addresses;
    const mapped = await connect({ masters, addressMap: { [advertised]: cluster.tabletServers[0].address } });
    const lost = await connect({ masters });
    await until(() => lost.stats().nodes.some(({ connectFailures }) => connectFailures > 0));
    // The master, too, reaches a tablet server at what it advertises.
    const proxy = await startProxy(cluster.tabletServers[0].port, Number(advertised.split(':')[1]));
    await mapped.createTable('far', SIMPLE);
    await proxy.close();
    lost.clear();
    const error = await failureOf(lost.insert('far', { id: 1 }, { timeoutMs: 2500 }));
    expect(error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: false });
    expect(error.message).toContain(`advertises ${advertised} (if that cannot be reached from here, see addressMap)`);
    await mapped.insert('far', { id: 1 });
  });

  it('carry no more than maxInFlight requests to a server', async () => {
    const table = await rig.table(hashed(4));
    const kudu = await rig.connect({ maxInFlight: 5 });
    await kudu.get(table, 0);
    const gets = times(100, (id) => kudu.get(table, id));
    let most = 0;
    await Promise.all(gets.map((get) => get.then(() => (most = Math.max(most, kudu.stats().leases)))));
    expect(most).toBeGreaterThan(0);
    expect(most).toBeLessThanOrEqual(5);
  });
});

describeNeeding('a Kudu server with room for one call', missing, () => {
  const rig = useCluster({ serverFlags: ['--rpc_service_queue_length=1', '--rpc_num_service_threads=1'] });

  it('is asked again until every call is served', async () => {
    const table = await rig.table(SIMPLE);
    const { kudu, sent } = await rig.tapped();
    const caller = async (id) => {
      await kudu.insert(table, { id, text: `${id}` });
      expect(await kudu.get(table, id)).toEqual({ id, text: `${id}` });
    };
    await Promise.all(times(200, caller));
    expect(sent().filter((method) => method === 'Scan').length).toBeGreaterThan(200);
  });
});

describeNeeding('a Kudu cluster that checks tokens', missing, () => {
  const rig = useCluster({
    masterFlags: ['--authz_token_validity_seconds=1', '--authn_token_validity_seconds=1'],
    serverFlags: ['--tserver_enforce_access_control'],
  });

  it('gets new ones as they expire', async () => {
    const table = await rig.table();
    const { kudu, sent } = await rig.tapped();
    await kudu.insert(table, { id: 1 });
    // The first check of a table in use reads its schema again, and so renews the token.
    sent();
    await until(() => sent().includes('GetTableSchema'));
    for (const call of [() => kudu.insert(table, { id: 2 }), () => kudu.get(table, 2)]) {
      await sleep(2100);
      kudu.clear();
      sent();
      await call();
      expect(sent()).toContain('GetTableSchema');
    }
    expect(await kudu.search(table, {})).toHaveLength(2);
  });
});

const noOpenSsl = spawnSync('openssl', ['version']).status === 0 ? undefined : 'there is no openssl command';

describeNeeding('TLS with Kudu', missing ?? noOpenSsl, () => {
  const rig = useCluster();
  let folder;
  const file = (name) => join(folder, name);
  const certify = (name, subject, ...more) => {
    const made = ['-keyout', file(`${name}.key`), '-out', file(name), '-subj', `/CN=${subject}`];
    execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...made, ...more], { stdio: 'pipe' });
    chmodSync(file(`${name}.key`), 0o600);
  };
  const ownCertificates = () => [
    `--rpc_certificate_file=${file('server')}`,
    `--rpc_private_key_file=${file('server.key')}`,
    `--rpc_ca_certificate_file=${file('ca')}`,
  ];
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'millpond-pki-'));
    certify('ca', 'test authority');
    certify('server', 'localhost', '-CA', file('ca'), '-CAkey', file('ca.key'));
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  it.each(['TLSv1.2', 'TLSv1.3'])('hides calls with %s, and recovers from a broken connection', async (version) => {
    const rows = longRows(3000);
    const tls = { minVersion: version, maxVersion: version, rejectUnauthorized: false };
    const table = await rig.table();
    const { kudu, sent, proxy } = await rig.tapped({ tls });
    await kudu.insert(table, rows);
    expect(await collect(kudu.scan(table), (count) => count === 1 && proxy.inject('cutReply'))).toEqual(rows);
    expect(await Promise.all(times(200, (id) => kudu.get(table, id)))).toEqual(rows.slice(0, 200));
    expect(sent()).toEqual([]);
  });

  it("verifies masters and tablet servers against the cluster's CA, and refuses another", async () => {
    const port = await freePort();
    const masterFlags = ['--webserver_enabled', '--webserver_interface=127.0.0.1', `--webserver_port=${port}`];
    const { addresses: masters } = await ownCluster({ masterFlags });
    const ca = await (await fetch(`http://127.0.0.1:${port}/ipki-ca-cert-pem`)).text();
    const kudu = await connect({ masters, tls: { ca } });
    await kudu.createTable('secret', SIMPLE);
    await kudu.insert('secret', { id: 1 });
    for (const tls of [{ caFile: file('ca') }, { ca, servername: 'another.invalid' }]) {
      const error = await failureOf(connect({ masters, tls }));
      expect([error.code, error.message]).toEqual(['AUTH_FAILED', expect.stringContaining('is not trusted')]);
    }
  });

  it.each([true, { minVersion: 'TLSv1.3' }])('verifies with tls: %o too, and names the two ways on', async (tls) => {
    const error = await failureOf(rig.connect({ tls }));
    expect(error.code).toBe('AUTH_FAILED');
    expect(error.message).toMatch(/is not trusted.*caFile.*rejectUnauthorized: false/);
  });

  it('encrypts unasked when the server demands it', async () => {
    const cluster = await ownCluster({ flags: ['--rpc_encryption=required', '--rpc_encrypt_loopback_connections'] });
    expect(await (await connect({ masters: cluster.addresses })).listTables()).toEqual([]);
  });

  it('refuses a server without TLS only if asked for it', async () => {
    const flags = ['--rpc_encryption=disabled', '--rpc_authentication=disabled'];
    const { addresses: masters } = await ownCluster({ flags });
    expect(await (await connect({ masters })).listTables()).toEqual([]);
    for (const tls of [true, { caFile: file('ca') }]) {
      expect(await failureOf(connect({ masters, tls }))).toMatchObject({
        code: 'AUTH_FAILED',
        message: expect.stringContaining('not offer TLS'),
      });
    }
  });

  it.each([
    ['requires authentication', () => ['--rpc_authentication=required', ...ownCertificates()]],
    ['does not trust our subnet', () => ['--trusted_subnets=192.0.2.0/24']],
  ])('says that Kerberos is demanded when the cluster %s', async (_, flags) => {
    const { addresses: masters } = await ownCluster({ tabletServers: 0, flags: flags(), isReady() {} });
    const error = await failureOf(connect({ masters }));
    expect([error.code, error.message]).toEqual(['AUTH_FAILED', expect.stringContaining('demands Kerberos')]);
  });
});
