import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { failureOf, scratchFolder, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { Lab, missing, startServer, types } from '../thrift/servers.js';
import { certificate } from '../thrift/toolchain.js';
import { connect, printed } from './rig.js';
import { serve } from './site.js';

const open = (sites, options) =>
  connect({ nodes: [sites].flat().map(({ address }) => address), transport: 'http', ...options });
const clientOf = async (sites, options) => (await open(sites, options)).client(Lab);
const withStatus = (status, headers, body) => (_, response) => Boolean(response.writeHead(status, headers).end(body));
const ONE = { pool: { max: 1 } };

describeNeeding("Thrift over HTTP, against Apache's C++ server", missing('cpp'), () => {
  it.each(['binary', 'compact'])('carries %s calls, and fails over', { timeout: 180_000 }, async (protocol) => {
    const servers = [];
    while (servers.length < 2) servers.push(await startServer({ runtime: 'cpp', transport: 'http', protocol }));
    onTestFinished(() => Promise.all(servers.map((server) => server.kill())));
    const client = await clientOf(servers, { protocol, ping: 'whoami', idempotent: ['add'] });
    const long = times(200_000, String).join();
    expect(await client.echo(long)).toBe(long);
    await expect(client.refuse(7)).rejects.toBeInstanceOf(types.Refusal);
    const sums = Promise.all(times(1000, (n) => client.add(n, 1)));
    await servers[0].kill();
    expect(await sums).toEqual(times(1000, (n) => n + 1));
  });

  it('carries more on one lease than that server takes on one socket', async () => {
    const server = await startServer({ runtime: 'cpp', transport: 'http' });
    onTestFinished(() => server.kill());
    const blob = Buffer.alloc(10e6);
    await (await open(server)).use(Lab, async (client) => {
      for (let n = 0; n < 12; n++) expect(await client.putBlob(blob)).toBe(blob.length);
    });
  });
});

describe('a request', () => {
  it('is posted to the path, with our headers and yours', async () => {
    const site = await serve();
    const headers = { 'X-Tenant': 'acme', 'user-agent': 'mine' };
    await (await clientOf(site, { path: '/cliservice?o=1', headers })).add(1, 2);
    const own = {
      host: site.address,
      'content-type': 'application/x-thrift',
      'x-tenant': 'acme',
      'user-agent': 'mine',
    };
    expect(site.requests).toMatchObject([{ method: 'POST', url: '/cliservice?o=1', headers: own }]);
  });

  it.each([
    [{ type: 'plain', username: 'zoë', password: 'a:b' }, `Basic ${Buffer.from('zoë:a:b').toString('base64')}`],
    [{ type: 'bearer', token: 'abc.def' }, 'Bearer abc.def'],
  ])('carries %o unasked', async (auth, authorization) => {
    const site = await serve();
    await (await clientOf(site, { auth })).add(1, 2);
    expect(site.requests).toMatchObject([{ url: '/', headers: { authorization } }]);
  });

  it('goes over HTTPS, to a server that is trusted', async () => {
    const { certFile, keyFile } = await certificate();
    const site = await serve({ tls: { certFile, keyFile } });
    site.intercept = (_, response) => void response.setHeader('Connection', 'close');
    const client = await clientOf(site, { tls: { caFile: certFile } });
    expect([await client.add(1, 2), await client.echo('x'.repeat(1e6))]).toEqual([3, 'x'.repeat(1e6)]);
    await expect(open(site, { tls: true })).rejects.toThrow('certificate');
    await expect((await clientOf(site)).add(1, 2)).rejects.toThrow(/tls/i);
  });

  it('goes over a unix socket', async () => {
    const site = await serve({ path: join(scratchFolder(), 'socket') });
    expect(await (await clientOf(site)).add(1, 2)).toBe(3);
  });

  it('that is oneway still learns of a refusal', async () => {
    const site = await serve();
    const client = await clientOf(site);
    expect(await client.note('a')).toBeUndefined();
    site.intercept = withStatus(401);
    await expect(client.note('a')).rejects.toMatchObject({ code: 'AUTH_FAILED' });
    site.intercept = withStatus(200, {}, '<html>Please log in</html>');
    await expect(client.note('a')).rejects.toMatchObject({ code: 'PROTOCOL_ERROR' });
  });

  it('gets every cookie back, until the server withdraws it', async () => {
    const sets = [
      ['a=1; Secure; Path=/x', 'b=2'],
      ['a=3'],
      ['b=; Max-Age=0', 'c=; Expires=Thu, 01 Jan 1970 00:00:00 GMT'],
    ];
    const site = await serve({ intercept: (_, response) => void response.setHeader('Set-Cookie', sets.shift() ?? []) });
    const client = await clientOf(site, { ...ONE, headers: { Cookie: 'c=0' } });
    for (let n = 0; n < 4; n++) await client.add(1, 2);
    expect(site.requests.map(({ headers }) => headers.cookie)).toEqual([
      'c=0',
      'c=0; a=1; b=2',
      'c=0; b=2; a=3',
      'a=3',
    ]);
  });
});

describe('a connection', () => {
  it('keeps its socket, and leaves no listeners on it', async () => {
    const warnings = [];
    const note = (warning) => warning.name === 'MaxListenersExceededWarning' && warnings.push(warning);
    process.on('warning', note);
    onTestFinished(() => void process.off('warning', note));
    const site = await serve();
    const client = await clientOf(site, { pool: { max: 3 } });
    const texts = times(300, (n) => String(n).repeat(n % 50 === 0 ? 100_000 : 1));
    expect(await Promise.all(texts.map((text) => client.echo(text)))).toEqual(texts);
    expect(site.sockets.size).toBeLessThanOrEqual(3);
    expect(warnings).toEqual([]);
  });

  it.each([
    ['Connection', 'close'],
    ['Keep-Alive', 'timeout=1'],
  ])('keeps its session and cookies on a new socket after %s: %s', async (name, value) => {
    const headers = { Connection: 'keep-alive', [name]: value, 'Set-Cookie': 'a=1' };
    const site = await serve({ intercept: (_, response) => void response.setHeaders(new Headers(headers)) });
    let opened = 0;
    const client = await clientOf(site, { ...ONE, session: { open: () => ++opened } });
    for (let n = 0; n < 3; n++) await client.add(1, 2);
    expect([opened, site.sockets.size, site.requests.at(-1).headers.cookie]).toEqual([1, 3, 'a=1']);
  });

  it('serves its lease on after the server hangs up between calls, and is then replaced', async () => {
    const site = await serve();
    let opened = 0;
    const service = await open(site, { ...ONE, session: { open: () => ++opened } });
    await service.use(Lab, async (client) => {
      await client.add(1, 2);
      const [socket] = site.sockets;
      await once(socket.end(), 'close');
      expect(await client.add(3, 4)).toBe(7);
    });
    expect(await service.use(Lab, (_, state) => state)).toBe(2);
  });

  it('is kept for the late answer to a call whose caller has gone', async () => {
    let release;
    const site = await serve({ intercept: () => !release && new Promise((resolve) => (release = resolve)) });
    const service = await open(site, ONE);
    const control = new AbortController();
    const left = failureOf(service.client(Lab, { signal: control.signal }).add(1, 1));
    await until(() => release);
    control.abort();
    await left;
    const next = service.client(Lab).add(2, 2);
    release();
    expect([await next, site.sockets.size]).toEqual([4, 1]);
  });
});

describe('a call that may have run', () => {
  const FAULTS = [
    ['a lost socket', (request) => Boolean(request.socket.destroy())],
    [
      'half a reply',
      (_, response) =>
        response.writeHead(200, { 'Content-Length': 99 }).write('half', () => response.destroy()) || true,
    ],
    ['502', withStatus(502)],
    ['503', withStatus(503)],
  ];

  it.each(FAULTS)('is not sent again after %s', async (_, intercept) => {
    const sites = [await serve({ intercept }), await serve({ intercept })];
    await expect((await clientOf(sites)).add(1, 2)).rejects.toMatchObject({
      code: 'CONNECTION_LOST',
      mayHaveRun: true,
    });
    expect(sites.flatMap(({ requests }) => requests)).toHaveLength(1);
  });

  it.each(FAULTS)('goes to another node after %s, if it is idempotent', async (_, intercept) => {
    const [sick, well] = [await serve({ intercept }), await serve()];
    const client = await clientOf([sick, well], { idempotent: ['whoami'] });
    await until(async () => {
      expect(await client.whoami()).toBe(well.address);
      return sick.requests.length > 0;
    });
  });
});

it('sends any call to another node if the next socket is refused', async () => {
  const intercept = (_, response) => void response.setHeader('Connection', 'close');
  const [gone, well] = [await serve({ intercept }), await serve()];
  const client = await clientOf([gone, well]);
  await until(async () => (await client.whoami()) === gone.address);
  gone.stop();
  expect(await Promise.all(times(20, () => client.whoami()))).toEqual(times(20, () => well.address));
});

describe('an answer that is no reply', () => {
  const HTML = { 'Content-Type': 'text/html', 'Set-Cookie': 'id=SECRET' };

  it.each([
    [
      401,
      { 'WWW-Authenticate': 'Negotiate SECRET' },
      'AUTH_FAILED',
      false,
      'HTTP 401 Unauthorized, and asks for Negotiate',
    ],
    [403, HTML, 'AUTH_FAILED', false, 'HTTP 403'],
    [302, { Location: '/login?ticket=SECRET' }, 'SERVER_ERROR', false, 'HTTP 302 Found, a redirect to "/login"'],
    [404, HTML, 'SERVER_ERROR', false, 'HTTP 404 Not Found; check path'],
    [429, HTML, 'SERVER_ERROR', false, 'HTTP 429'],
    [500, HTML, 'SERVER_ERROR', true, 'HTTP 500'],
    [200, HTML, 'PROTOCOL_ERROR', true, 'HTTP 200 with 19 bytes of "text/html"'],
    [204, {}, 'PROTOCOL_ERROR', true, 'HTTP 204 with 0 bytes'],
  ])('names its status, %i, and no secret', async (serverCode, headers, code, mayHaveRun, text) => {
    const site = await serve({ intercept: withStatus(serverCode, headers, '<html>SECRET</html>') });
    const service = await open(site, { auth: { type: 'bearer', token: 'SECRET' }, idempotent: ['add'] });
    const error = await failureOf(service.client(Lab).add(1, 2));
    expect(error).toMatchObject({ code, mayHaveRun, serverCode, message: expect.stringContaining(text) });
    expect(site.requests).toHaveLength(1);
    expect(printed([error, service])).not.toContain('SECRET');
  });

  it('fails start-up, given ping', async () => {
    await expect(open(await serve({ intercept: withStatus(401) }), { ping: 'whoami' })).rejects.toMatchObject({
      code: 'AUTH_FAILED',
      message: expect.stringContaining('set the auth option'),
    });
    const page = await serve({ intercept: withStatus(200, HTML, '<html>') });
    await expect(open(page, { ping: 'whoami' })).rejects.toThrow('text/html');
    await expect(open(await serve({ intercept: withStatus(404) }), { ping: 'whoami' })).rejects.toThrow('HTTP 404');
  });

  it('to a wrong password is the last that the server is asked for', async () => {
    const site = await serve({ intercept: withStatus(401) });
    const client = await clientOf(site, { auth: { type: 'plain', username: 'a', password: 'b' } });
    const errors = await Promise.all(times(50, () => failureOf(client.add(1, 2))));
    for (const error of errors) expect(error.message).toContain('HTTP 401 Unauthorized; check auth.username');
    expect(site.requests).toHaveLength(1);
  });

  it('is bounded by maxMessageBytes', async () => {
    const site = await serve({ intercept: withStatus(200, {}, Buffer.alloc(1e6)) });
    await expect((await clientOf(site, { maxMessageBytes: 1000 })).add(1, 2)).rejects.toThrow('over maxMessageBytes');
  });

  it('may not be HTTP at all', async () => {
    const site = await serve({ intercept: (request) => Boolean(request.socket.end('Set-Cookie: SECRET\r\n')) });
    const error = await failureOf((await clientOf(site)).add(1, 2));
    expect([error.code, error.message]).toEqual(['PROTOCOL_ERROR', expect.stringContaining('it is not HTTP')]);
    expect(printed(error)).not.toMatch(/SECRET|rawPacket/);
  });

  it('tells a client on a bare socket to use HTTP', async () => {
    const client = await clientOf(await serve(), { transport: 'framed' });
    await expect(client.add(1, 2)).rejects.toThrow("speaks HTTP; set transport: 'http'");
  });
});

const http = { transport: 'http' };
const user = { type: 'plain', username: 'a', password: 'SECRET' };

it.each([
  [{ auth: { type: 'bearer', token: 'SECRET' } }, "needs transport: 'http'"],
  [{ ...http, auth: { type: 'bearer', token: 'SECRET\r\nX: y' } }, 'no space or line break'],
  [{ auth: { type: 'kerberos' } }, 'service is required'],
  [{ ...http, auth: { type: 'kerberos', protection: 'auth-conf' } }, 'only tls'],
  [{ auth: { ...user, username: 'a\0b' } }, 'NUL'],
  [{ ...http, auth: { ...user, username: 'a:b' } }, 'colon'],
  [{ auth: { ...user, keytabFile: 'x' } }, 'auth.keytabFile: is not an option'],
  [{ auth: 'SECRET' }, 'auth: must be'],
  [{ path: '/x' }, "needs transport: 'http'"],
  [{ ...http, path: 'cliservice' }, 'must begin with /'],
  [{ ...http, path: '/a b\r\n' }, 'percent-encoded'],
  [{ headers: { a: 'b' } }, "needs transport: 'http'"],
  [{ ...http, headers: { a: 'SECRET\r\nX: y' } }, 'one line'],
  [{ ...http, headers: { 'Authorization: SECRET': 'x' } }, 'not valid in HTTP'],
  [{ ...http, headers: { 'content-length': '1' } }, 'cannot be set'],
  [{ ...http, auth: user, headers: { authorization: 'SECRET' } }, 'is set by auth'],
  [{ ...http, pool: { concurrency: 2 } }, 'raise pool.max'],
])('refuses the options %j', async (options, text) => {
  const error = await failureOf(connect({ nodes: '127.0.0.1:1', lazy: true, ...options }));
  expect([error.code, error.message]).toEqual(['INVALID_OPTION', expect.stringContaining(text)]);
  expect(error.message).not.toContain('SECRET');
});
