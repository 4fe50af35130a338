import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect as connectSocket, createServer } from 'node:net';
import { join } from 'node:path';
import { openServices } from 'millpond/services';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { failureOf, scratchFolder, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { Lab, startServer } from '../thrift/servers.js';
import { connect, missing, printed, useKdc } from './rig.js';
import { missing as noJava, startSecureLab } from './secure-lab.js';

const LEVELS = ['auth', 'auth-int', 'auth-conf'];
const user = (username) => ({ type: 'plain', username, password: `${username}-secret` });
const refusal = (text) => ({ code: 'AUTH_FAILED', mayHaveRun: false, message: expect.stringContaining(text) });

async function listen(onSocket) {
  const server = createServer((socket) => onSocket(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** Stands before a server. `tap.sent` is what the client wrote, and `tap.alter` may change what comes back. */
async function tapped(node) {
  const tap = { sent: '', alter: (chunk) => chunk };
  tap.nodes = await listen((client) => {
    const server = connectSocket(node.split(':')[1], '127.0.0.1').on('error', () => {});
    client.on('data', (chunk) => (tap.sent += chunk)).pipe(server);
    server.on('data', (chunk) => client.write(tap.alter(chunk))).on('close', () => client.end());
  });
  return tap;
}

describeNeeding("Thrift over SASL, against Apache's Java transport", missing ?? noJava, () => {
  const kdc = useKdc();
  let lab;
  let alice;
  beforeAll(async () => {
    alice = { ...kdc.add('alice'), service: 'lab' };
    lab = await startSecureLab(['plain', 'framed', 'buffered', ...LEVELS, LEVELS.join(), 'negotiate'], kdc);
  });
  afterAll(() => lab?.stop());
  const loginsOf = async (name) => (await connect({ nodes: lab.nodes.framed })).client(Lab).count(name);

  describe('PLAIN', () => {
    it.each(['framed', 'buffered'])('logs in, and frames its calls though transport is %s', async (transport) => {
      const client = (await connect({ nodes: lab.nodes.plain, transport, auth: user('zoë') })).client(Lab);
      expect(await client.whoami()).toBe('zoë auth');
      expect(await Promise.all(times(100, (n) => client.add(n, 1)))).toEqual(times(100, (n) => n + 1));
    });

    it('tries a wrong password once, however many calls wait, and never shows it', async () => {
      const auth = { ...user('bob'), password: 'hunter2' };
      const service = await connect({ nodes: lab.nodes.plain, auth, lazy: true });
      const call = () => failureOf(service.client(Lab).add(1, 2));
      const errors = [...(await Promise.all(times(50, call))), await call(), await call()];
      for (const error of errors) expect(error).toMatchObject(refusal('check auth.username and auth.password'));
      expect(await loginsOf('bob')).toBe(1);
      expect(printed([errors, service, service.stats()])).not.toContain('hunter2');
    });

    it('tries it once at start-up, whatever the size of the pool', async () => {
      const auth = { ...user('carol'), password: 'wrong' };
      const connecting = connect({ nodes: lab.nodes.plain, auth, pool: { min: 10 } });
      await expect(connecting).rejects.toMatchObject(refusal('Error validating the login'));
      expect(await loginsOf('carol')).toBe(1);
    });

    it('takes its password from a file, and a new one on reload', async () => {
      const folder = scratchFolder();
      const config = join(folder, 'millpond.yaml');
      const auth = '{ type: PLAIN, username: dan, password: "${file:password}" }';
      const service = `{ type: thrift, lazy: true, nodes: "${lab.nodes.plain}", auth: ${auth} }`;
      writeFileSync(config, `monitor: none\nservices: { lab: ${service} }`);
      writeFileSync(join(folder, 'password'), 'stale\n');
      const services = await openServices(config);
      onTestFinished(() => services.close());
      const client = services.thrift('lab').client(Lab);
      await expect(client.whoami()).rejects.toMatchObject({ code: 'AUTH_FAILED' });
      writeFileSync(join(folder, 'password'), 'dan-secret\n');
      await services.reload();
      expect(await client.whoami()).toBe('dan auth');
    });
  });

  describe.each(LEVELS)('GSSAPI with %s', (level) => {
    it('carries small, large, oneway and pipelined calls', async () => {
      const service = await connect({ nodes: lab.nodes[level], auth: alice, pool: { max: 2, concurrency: 8 } });
      const client = service.client(Lab);
      expect(await client.whoami()).toBe(`alice@MILLPOND.TEST ${level}`);
      const long = times(200_000, String).join();
      await client.note(level);
      const texts = ['', long, ...times(100, String), long];
      expect(await Promise.all(texts.map((text) => client.echo(text)))).toEqual(texts);
      await until(() => client.count(level));
    });

    it(level === 'auth-conf' ? 'hides its calls' : 'leaves its calls readable', async () => {
      const tap = await tapped(lab.nodes[level]);
      await (await connect({ nodes: tap.nodes, auth: alice })).client(Lab).echo('a private matter');
      expect(tap.sent.includes('a private matter')).toBe(level !== 'auth-conf');
    });
  });

  describe('GSSAPI', () => {
    it('takes the strongest protection on offer', async () => {
      const service = await connect({ nodes: lab.nodes[LEVELS.join()], auth: alice });
      expect(await service.client(Lab).whoami()).toContain('auth-conf');
    });

    it('refuses less than it was told to accept', async () => {
      const connecting = connect({ nodes: lab.nodes['auth-int'], auth: { ...alice, protection: 'auth-conf' } });
      await expect(connecting).rejects.toMatchObject(refusal('offers at most auth-int, and auth-conf is required'));
    });

    it('keeps its tokens in step when callers leave', async () => {
      const service = await connect({ nodes: lab.nodes['auth-conf'], auth: alice, pool: { max: 1, concurrency: 4 } });
      const control = new AbortController();
      const left = times(10, () => failureOf(service.client(Lab, { signal: control.signal }).add(1, 1)));
      control.abort();
      await Promise.all(left);
      expect(await service.client(Lab).add(1, 2)).toBe(3);
    });

    it('refuses a reply that was changed on the way', async () => {
      const tap = await tapped(lab.nodes['auth-int']);
      const client = (await connect({ nodes: tap.nodes, auth: alice })).client(Lab);
      tap.alter = (chunk) => Buffer.from(chunk.toString('latin1').replace('pay 10', 'pay 99'), 'latin1');
      const error = await failureOf(client.echo('pay 10'));
      expect([error.code, error.message]).toEqual(['PROTOCOL_ERROR', expect.stringContaining('seal is not valid')]);
      expect(await client.add(1, 2)).toBe(3);
    });

    it('refuses a reply that comes twice', async () => {
      const tap = await tapped(lab.nodes['auth-conf']);
      const client = (await connect({ nodes: tap.nodes, auth: alice })).client(Lab);
      const replies = [];
      tap.alter = (chunk) => replies.push(chunk) && replies[0];
      await client.add(1, 2);
      await expect(client.add(1, 2)).rejects.toThrow('seal is not valid');
    });

    it('bounds a wrapped reply by maxMessageBytes', async () => {
      const service = await connect({ nodes: lab.nodes['auth-conf'], auth: alice, maxMessageBytes: 10_000 });
      expect(await service.client(Lab).getBlob(9900)).toHaveLength(9900);
      await expect(service.client(Lab).getBlob(10_001)).rejects.toMatchObject({ code: 'PROTOCOL_ERROR' });
    });

    it.each([
      ['reports success at once', [5, 0, 0, 0, 0], 'before it had proved who it is'],
      ['answers with something else', [2, 0, 0, 0, 2, 1, 2], 'did not prove who it is'],
    ])('refuses a server that %s', async (_, bytes, text) => {
      const nodes = await listen((socket) => socket.once('data', () => socket.write(Buffer.from(bytes))));
      await expect(connect({ nodes, auth: alice })).rejects.toMatchObject(refusal(text));
    });

    it("says what to check when the ticket is for another server's principal", async () => {
      kdc.add('other/127.0.0.1');
      const connecting = connect({ nodes: lab.nodes.auth, auth: { ...alice, service: 'other' } });
      await expect(connecting).rejects.toMatchObject(refusal('check that the server runs as other/127.0.0.1'));
    });
  });

  describe('a mismatch', () => {
    it.each(['framed', 'buffered'])('tells a %s client that the server may want SASL', async (transport) => {
      const service = await connect({ nodes: lab.nodes.plain, transport });
      await expect(service.client(Lab).add(1, 2)).rejects.toThrow(
        /check that the server uses .* without SASL \(auth\)/,
      );
    });

    it('is certain where the server says so before it hangs up, as older ones do', async () => {
      const nodes = await listen((socket) => socket.once('data', () => socket.end('\x04\0\0\0\x10Invalid status 0')));
      const service = await connect({ nodes });
      await expect(service.client(Lab).add(1, 2)).rejects.toMatchObject(refusal('wants SASL; set the auth option'));
    });

    it.each(['framed', 'buffered', 'silent'])(
      'tells a client with auth that a %s server may have no SASL',
      async (mode) => {
        const silent = mode === 'silent' && (await startServer());
        onTestFinished(() => silent?.kill?.());
        const pool = { createTimeoutMs: 1000, createAttempts: 1 };
        const connecting = connect({ nodes: lab.nodes[mode] ?? silent.address, auth: user('eve'), pool });
        await expect(connecting).rejects.toThrow('if the server does not use SASL, remove auth');
      },
    );

    it('of mechanisms points to auth.type', async () => {
      await expect(connect({ nodes: lab.nodes.auth, auth: user('eve') })).rejects.toMatchObject(refusal('auth.type'));
    });
  });

  describe('Negotiate over HTTP', () => {
    const open = async (path) => {
      const auth = { ...alice, service: undefined };
      const service = await connect({ nodes: lab.nodes.negotiate, transport: 'http', path, auth, pool: { max: 1 } });
      return service.client(Lab);
    };

    it('sends one ticket for a cookie, and another when the cookie is refused', async () => {
      const client = await open('/cookie');
      expect(await client.whoami()).toBe('alice@MILLPOND.TEST');
      expect(await client.count('/cookie')).toBe(1);
      await client.bump('forget');
      expect(await client.bump('once')).toBe(1);
      expect(await client.count('/cookie')).toBe(2);
    });

    it('sends a new ticket with each call if the server sets no cookie', async () => {
      const client = await open('/bare');
      await client.whoami();
      expect(await client.count('/bare')).toBe(2);
    });

    it('names the status when the ticket is refused', async () => {
      const auth = { ...alice, service: kdc.add('unkeyed/127.0.0.1') && 'unkeyed' };
      const service = await connect({ nodes: lab.nodes.negotiate, transport: 'http', auth });
      await expect(service.client(Lab).whoami()).rejects.toMatchObject(refusal('HTTP 401'));
    });
  });
});
