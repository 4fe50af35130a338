import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { byId, connect, SIMPLE } from '../kudu/rig.js';
import { behindProxies, missing as noKudu, startCluster } from '../kudu/servers.js';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { kuduFlags } from './kdc.js';
import { missing, useKdc } from './rig.js';

describeNeeding('Kudu under Kerberos', missing ?? noKudu, () => {
  const kdc = useKdc({ clockSkewSeconds: 10 });
  let secured;
  let auth;
  let cluster;
  beforeAll(async () => {
    secured = kuduFlags(kdc);
    auth = kdc.add('alice');
    cluster = await startCluster({ flags: secured });
  });
  afterAll(() => cluster?.stop());

  async function ownCluster(options) {
    const own = await startCluster(options);
    onTestFinished(() => own.stop());
    return own;
  }
  const loneMaster = async (flags) => (await ownCluster({ tabletServers: 0, flags, isReady() {} })).addresses;
  const refusal = (text) => ({ code: 'AUTH_FAILED', permanent: true, message: expect.stringContaining(text) });

  it.each([
    ['in clear text on loopback', 'clear', {}, {}],
    ['encrypted with tls', 'tls', { tls: true }, {}],
    ['encrypted with TLS 1.2', 'tls12', { tls: { maxVersion: 'TLSv1.2' } }, {}],
    ['encrypted when protection asks for it', 'protected', {}, { protection: 'auth-conf' }],
  ])('writes and reads rows, %s', async (_, table, options, more) => {
    const proxied = await behindProxies(cluster);
    onTestFinished(proxied.close);
    let heard = '';
    proxied.serverProxies[0].onConnection = ({ client }) => client.on('data', (chunk) => (heard += chunk));
    const kudu = await connect({ ...proxied.options, ...options, auth: { ...auth, ...more } });
    await kudu.createTable(table, SIMPLE);
    await kudu.insert(table, { id: 1, text: 'a private matter' });
    expect(await kudu.get(table, 1)).toEqual({ id: 1, text: 'a private matter' });
    expect(heard.includes('a private matter')).toBe(table === 'clear');
  });

  it("uses the process's ticket cache if there is no keytab", async () => {
    const kudu = await connect({ masters: cluster.addresses, auth: { type: 'kerberos' } });
    expect(await kudu.listTables()).toBeInstanceOf(Array);
  });

  it('needs no ticket for later connections, which use a token', async () => {
    const bob = kdc.add('bob');
    const { KRB5CCNAME } = process.env;
    process.env.KRB5CCNAME = join(kdc.folder, 'bob');
    onTestFinished(() => void Object.assign(process.env, { KRB5CCNAME }));
    kdc.kinit(bob);
    const kudu = await connect({ masters: cluster.addresses, auth: { type: 'kerberos' } });
    await kudu.createTable('tokens', SIMPLE);
    kdc.kdestroy();
    kudu.clear();
    await kudu.insert('tokens', { id: 1 });
    expect(await kudu.listTables()).toContain('tokens');
  });

  it('goes back to Kerberos when a cluster that was made anew does not know its token', async () => {
    const first = await startCluster({ tabletServers: 0, flags: secured, isReady() {} });
    const kudu = await connect({ masters: first.addresses, auth });
    await first.stop();
    onTestFinished(() => first.stop());
    await first.masters[0].restart();
    expect(await kudu.listTables()).toEqual([]);
  });

  it('keeps every row while tickets and tokens expire and a leader dies', { timeout: 120_000 }, async () => {
    const brief = kdc.add('brief', '-maxlife', '3s');
    const own = await ownCluster({
      tabletServers: 3,
      flags: secured,
      masterFlags: ['--authn_token_validity_seconds=2'],
    });
    const kudu = await connect({ masters: own.addresses, auth: brief });
    await kudu.createTable('lasting', { ...SIMPLE, replicas: 3 });
    let written = 0;
    const workUntilTickets = async (count) => {
      for (; kdc.logged('AS_REQ.*ISSUE.*brief@') < count; await sleep(100)) {
        kudu.clear();
        await kudu.insert('lasting', { id: written });
        expect(await kudu.get('lasting', written)).toMatchObject({ id: written++ });
      }
    };
    await workUntilTickets(3);
    // Idle for longer than a ticket or a token lives.
    await sleep(3100);
    await (await own.leaderOf('lasting')).kill();
    await workUntilTickets(kdc.logged('AS_REQ.*ISSUE.*brief@') + 2);
    expect(byId(await kudu.search('lasting', {}))).toEqual(times(written, (id) => ({ id, text: null })));
  });

  it('goes back to Kerberos when a token has expired by the clock of the server, but not by ours', async () => {
    const masters = await loneMaster([...secured, '--authn_token_validity_seconds=1']);
    const stopped = vi.spyOn(Date, 'now').mockReturnValue(Date.now());
    onTestFinished(() => stopped.mockRestore());
    const kudu = await connect({ masters, auth });
    kudu.clear();
    await kudu.listTables();
    await sleep(2100);
    kudu.clear();
    expect(await kudu.listTables()).toEqual([]);
    expect(kudu.stats().connectFailures).toBe(0);
  });

  it('renews a token before it expires', { timeout: 60_000 }, async () => {
    const masters = await loneMaster([...secured, '--authn_token_validity_seconds=4']);
    const proxied = await behindProxies({ masters: [{ port: Number(masters.split(':')[1]) }], tabletServers: [] });
    onTestFinished(proxied.close);
    const sent = [];
    proxied.proxies[0].onConnection = ({ client }) => {
      const index = sent.push('') - 1;
      client.on('data', (chunk) => (sent[index] += chunk.toString('latin1')));
    };
    const kudu = await connect({ ...proxied.options, auth });
    // A token shows its expiry and then the name of its user, which a ticket hides.
    const tokensUsed = () => new Set(sent.flatMap((bytes) => /.{10}alice/s.exec(bytes) ?? []));
    await until(async () => {
      kudu.clear();
      await kudu.listTables();
      return tokensUsed().size >= 3;
    }, 50_000);
  });

  it.each([
    ['wrong', '--rpc_inject_invalid_channel_bindings_ratio=1', 'do not match its certificate'],
    ['missing', '--rpc_send_channel_bindings=false', 'sent no channel bindings'],
  ])('refuses %s channel bindings', async (_, flag, text) => {
    const masters = await loneMaster([...secured, flag]);
    await expect(connect({ masters, auth })).rejects.toMatchObject(refusal(text));
  });

  it('binds to a certificate of your own, signed with another hash', async () => {
    const [cert, key] = [join(kdc.folder, 'cert'), join(kdc.folder, 'key')];
    const request = 'req -x509 -sha384 -newkey rsa:2048 -nodes -subj /CN=localhost'.split(' ');
    execFileSync('openssl', [...request, '-keyout', key, '-out', cert], { stdio: 'pipe' });
    chmodSync(key, 0o600);
    const own = [
      `--rpc_certificate_file=${cert}`,
      `--rpc_private_key_file=${key}`,
      `--rpc_ca_certificate_file=${cert}`,
    ];
    const kudu = await connect({ masters: await loneMaster([...secured, ...own]), auth, tls: { caFile: cert } });
    kudu.clear();
    expect(await kudu.listTables()).toEqual([]);
    const error = await failureOf(connect({ masters: cluster.addresses, auth, tls: { caFile: cert } }));
    expect(error).toMatchObject(refusal('is not trusted'));
  });

  it('never falls back to less', async () => {
    const open = await loneMaster([]);
    await expect(connect({ masters: open, auth })).rejects.toMatchObject(refusal('does not offer Kerberos'));
    const either = await loneMaster([...secured, '--rpc_authentication=optional']);
    const stranger = { ...auth, principal: 'stranger' };
    await expect(connect({ masters: either, auth: stranger })).rejects.toMatchObject(refusal('keytab has no key'));
  });

  it('tells a client without auth what to set', async () => {
    await expect(connect({ masters: cluster.addresses })).rejects.toMatchObject(refusal("auth: { type: 'kerberos' }"));
  });

  it("says what to check when the ticket is for another server's principal", async () => {
    kdc.add('kudu/another');
    const connecting = connect({ masters: cluster.addresses, auth: { ...auth, host: 'another' } });
    await expect(connecting).rejects.toMatchObject(refusal('check that the server runs as kudu/another'));
  });
});
