import { execFile } from 'node:child_process';
import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { failureOf, scratchFolder, times } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT } from '../support/script.js';
import { Lab } from '../thrift/servers.js';
import { connect, missing, useKdc } from './rig.js';
import { missing as noJava, startSecureLab } from './secure-lab.js';

describeNeeding('Kerberos tickets', missing ?? noJava, () => {
  const kdc = useKdc({ clockSkewSeconds: 3 });
  let lab;
  let alice;
  beforeAll(async () => {
    alice = kdc.add('alice', '+requires_preauth');
    lab = await startSecureLab(['auth-conf'], kdc);
  });
  afterAll(() => lab?.stop());

  const optionsFor = (auth) => ({ nodes: lab.nodes['auth-conf'], auth: { type: 'kerberos', service: 'lab', ...auth } });
  const open = (auth, more) => connect({ ...optionsFor(auth), ...more });
  const whoIs = async (auth) => (await (await open(auth)).client(Lab).whoami()).split('@')[0];
  const refusal = (text) => ({ code: 'AUTH_FAILED', permanent: true, message: expect.stringContaining(text) });

  it('come from keytabs, for several principals at once, or from the ticket cache', async () => {
    const bob = kdc.add('bob');
    kdc.kinit(kdc.add('carol'));
    onTestFinished(() => void kdc.kdestroy());
    const logins = [alice, { keytabFile: bob.keytabFile }, {}, { ...alice, host: '127.0.0.1@MILLPOND.TEST' }];
    expect(await Promise.all(logins.map(whoIs))).toEqual(['alice', 'bob', 'carol', 'alice']);
  });

  it('are shared by connections', async () => {
    await open(kdc.add('dan'), { pool: { min: 8 } });
    expect(kdc.logged('ISSUE.*dan@')).toBe(2);
  });

  it('renew by themselves, also after the KDC was down when they expired', async () => {
    const service = await open(kdc.add('brief', '-maxlife', '3s'));
    const client = service.client(Lab);
    await kdc.kill();
    await sleep(6100);
    // An open connection outlives its ticket.
    expect(await client.add(1, 2)).toBe(3);
    service.clear();
    await expect(client.add(1, 2)).rejects.toThrow('no KDC can be reached');
    await kdc.restart();
    expect(await client.add(1, 2)).toBe(3);
  });

  it('from a silent KDC fail the connect at its deadline, and block neither the event loop nor files', async () => {
    const auth = kdc.add('patient');
    kdc.freeze();
    onTestFinished(kdc.thaw);
    const pool = { createTimeoutMs: 1500, createAttempts: 1 };
    let failures = 0;
    const errors = times(8, () => failureOf(open(auth, { pool })).finally(() => failures++));
    await sleep(200);
    await Promise.all(times(8, () => readFile(kdc.configFile)));
    expect(failures).toBe(0);
    for (const error of await Promise.all(errors)) {
      expect([error.code, error.message]).toEqual(['CONNECT_FAILED', expect.stringContaining('KDC does not answer')]);
    }
    kdc.thaw();
    expect(await whoIs(auth)).toBe('patient');
  });

  it('are asked for once with a stale keytab, and again as soon as it is replaced', async () => {
    const auth = kdc.add('stale', '+requires_preauth');
    const fresh = join(kdc.folder, 'fresh');
    kdc.admin('ktadd', '-k', fresh, 'stale');
    const client = (await open(auth, { lazy: true })).client(Lab);
    await expect(client.add(1, 2)).rejects.toMatchObject(refusal('export the keytab again'));
    const refused = kdc.logged('PREAUTH_FAILED');
    await Promise.all(times(20, () => failureOf(client.add(1, 2))));
    expect(kdc.logged('PREAUTH_FAILED')).toBe(refused);
    copyFileSync(fresh, auth.keytabFile);
    expect(await client.add(1, 2)).toBe(3);
  });

  function changed(name, ...command) {
    const auth = kdc.add(name);
    kdc.admin(...command, name);
    return auth;
  }

  it.each([
    ['there is no ticket; run kinit, or set auth.keytabFile', () => ({})],
    ['auth.keytabFile names cannot be read (ENOENT)', () => ({ keytabFile: join(kdc.folder, 'absent') })],
    ['the keytab has no key for auth.principal', () => ({ ...alice, principal: 'nobody' })],
    ['does not know the service principal absent/127.0.0.1', () => ({ ...alice, service: 'absent' })],
    ['does not know our principal', () => changed('gone', 'delprinc', '-force')],
    ['our principal is locked', () => changed('locked', 'modprinc', '-allow_tix')],
  ])('that cannot be had say: %s', async (text, auth) => {
    await expect(open(auth())).rejects.toMatchObject(refusal(text));
  });

  describe('in a one-file bundle', () => {
    /** Bundles a program that prints who it is, or why it cannot connect, and gives the command that runs it. */
    async function bundle(format, { withKoffi = true } = {}) {
      const folder = scratchFolder();
      const contents = `import { connectThrift } from 'millpond/thrift';
        connectThrift(${JSON.stringify(optionsFor(alice))})
          .then((service) => service.close().then(() => 'connected'), (error) => error.message)
          .then(console.log);`;
      const outfile = join(folder, format === 'esm' ? 'app.mjs' : 'app.cjs');
      const options = { bundle: true, minify: true, keepNames: true, platform: 'node', logLevel: 'error' };
      await build({ ...options, stdin: { contents, resolveDir: ROOT }, format, outfile });
      if (withKoffi) symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
      return [process.execPath, '--disallow-code-generation-from-strings', outfile];
    }
    const run = async ([command, ...args], env) =>
      (await promisify(execFile)(command, args, { env: { ...process.env, NODE_PATH: '', ...env } })).stdout.trim();

    it.each(['esm', 'cjs'])('work as %s, and let the process end', async (format) => {
      expect(await run(await bundle(format))).toBe('connected');
    });

    it('say that koffi is missing', async () => {
      expect(await run(await bundle('esm', { withKoffi: false }))).toContain('npm install koffi');
    });

    it('say that the library is missing', async () => {
      const folder = scratchFolder();
      writeFileSync(join(folder, 'libgssapi_krb5.so.2'), '');
      expect(await run(await bundle('esm'), { LD_LIBRARY_PATH: folder })).toContain('install libgssapi-krb5-2');
    });

    it('say that the clock is wrong', async () => {
      const printed = await run(['faketime', '-m', '-f', '+1h', ...(await bundle('esm'))], {
        DONT_FAKE_MONOTONIC: '1',
      });
      expect(printed).toContain("set this machine's time");
    });
  });
});
