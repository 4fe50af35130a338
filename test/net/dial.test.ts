import { lookup } from 'node:dns';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { inspect } from 'node:util';
import { expect, it, onTestFinished, vi } from 'vitest';
import { dial } from '../../src/net/dial.js';
import { certificate, missing } from '../thrift/toolchain.js';

vi.mock('node:dns', () => ({ lookup: vi.fn() }));

const never = new AbortController().signal;

function resolveTo(...addresses) {
  const found = addresses.map((address) => ({ address, family: 4 }));
  lookup.mockImplementation((_host, _options, done) => process.nextTick(done, null, found));
}

async function listen(host, port = 0, server = createServer((socket) => socket.on('error', () => {}).resume())) {
  server.listen(port, host);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return server;
}

async function reached(address) {
  const socket = await dial(address, never);
  const { remoteAddress } = socket;
  socket.destroy();
  return remoteAddress;
}

it("rotates over a name's addresses, looks it up anew each time, and passes over one that refuses", async ({
  skip,
}) => {
  skip(process.platform !== 'linux', 'needs a second loopback address');
  const { port } = (await listen('127.0.0.1')).address();
  await listen('127.0.0.2', port);
  const twice = async () => [await reached(`pods.test:${port}`), await reached(`pods.test:${port}`)];
  resolveTo('127.0.0.2', '127.0.0.1');
  expect(await twice()).toEqual(['127.0.0.1', '127.0.0.2']);
  resolveTo('127.0.0.3', '127.0.0.2');
  expect(await twice()).toEqual(['127.0.0.2', '127.0.0.2']);
});

it('fails with the cause when a name is unknown', async () => {
  const unknown = new Error('no such name');
  lookup.mockImplementation((_host, _options, done) => process.nextTick(done, unknown));
  await expect(dial('absent.test:1', never)).rejects.toBe(unknown);
});

it('checks a certificate against the name, at whichever of its addresses answers', async ({ skip }) => {
  skip(process.platform !== 'linux' || missing('openssl') !== undefined, 'needs a second loopback address and openssl');
  const { certFile, keyFile } = await certificate();
  const greeter = createTlsServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, (socket) =>
    socket.on('error', () => {}).end(`hello ${socket.servername}`),
  );
  const { port } = (await listen('127.0.0.2', 0, greeter)).address();
  resolveTo('127.0.0.1', '127.0.0.2');
  const socket = await dial(`localhost:${port}`, never, { caFile: certFile }, { sharedReads: true });
  expect(await new Promise((resolve) => socket.on('data', (chunk) => resolve(String(chunk))))).toBe('hello localhost');
  const misnamed = dial(`other.test:${port}`, never, { caFile: certFile });
  await expect(misnamed).rejects.toMatchObject({ code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
});

it('closes the socket when a TLS handshake is given up', async () => {
  const server = await listen('127.0.0.1');
  const control = new AbortController();
  const dialing = dial(`127.0.0.1:${server.address().port}`, control.signal, {}).catch((error) => error);
  const [socket] = await once(server, 'connection');
  await once(socket, 'data');
  control.abort(new Error('too slow'));
  await new Promise((resolve) => socket.on('close', resolve));
  expect(await dialing).toMatchObject({ message: expect.stringContaining('TLS'), cause: control.signal.reason });
});

it('names a certificate file that is missing', async () => {
  const { port } = (await listen('127.0.0.1')).address();
  await expect(dial(`127.0.0.1:${port}`, never, { caFile: 'absent.pem' })).rejects.toThrow(/absent\.pem/);
});

it('shows nothing of a secret that was given as the name of a file', async () => {
  const error = await dial('127.0.0.1:1', never, { keyFile: 'hunter2' }).catch((thrown) => thrown);
  expect(error.message).toBe('tls.keyFile: cannot read the file (ENOENT)');
  expect(inspect(error)).not.toContain('hunter2');
});

it.each([
  ['hangs up', (socket) => socket.destroy()],
  ['answers in another protocol', (socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n')],
])('names TLS when a server without it %s', async (_, onHello) => {
  const plain = createServer((socket) => socket.on('error', () => {}).once('data', () => onHello(socket)));
  const { port } = (await listen('127.0.0.1', 0, plain)).address();
  await expect(dial(`127.0.0.1:${port}`, never, {})).rejects.toThrow('does the server use TLS?');
});

it("keeps a name's last good answer while the resolver fails, and has none to keep for a new name", async () => {
  const { port } = (await listen('127.0.0.1')).address();
  resolveTo('127.0.0.1');
  await reached(`known.test:${port}`);
  lookup.mockImplementation((_host, _options, done) => process.nextTick(done, new Error('no answer')));
  expect(await reached(`known.test:${port}`)).toBe('127.0.0.1');
  await expect(reached(`new.test:${port}`)).rejects.toThrow('no answer');
});
