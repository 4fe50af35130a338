import { type LookupAddress, lookup } from 'node:dns';
import { readFile } from 'node:fs/promises';
import { connect, isIP, type LookupFunction, type NetConnectOpts, type OnReadOpts, type Socket } from 'node:net';
import type { ConnectionOptions, TLSSocket } from 'node:tls';
import { parseAddress } from '../base/address.js';
import { MillpondError, messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import type { TlsOptions } from './tls-options.js';

const KEEPALIVE_AFTER_MS = 30_000;
/** Node's own 250 ms gives up on a distant server that was about to answer. */
const NEXT_ADDRESS_AFTER_MS = 1000;

const SHARED_READ_BYTES = 256 * 1024;

export interface DialOptions {
  /** Reads into one buffer for all sockets, which saves an allocation a read. A chunk is good only during its event. */
  sharedReads?: boolean;
  /** The name that the certificate must bear, if the address is only what that name led to. */
  hostname?: string | undefined;
}

let sharedBuffer: Buffer | undefined;
/** What the last shared read was into: on Bun, not the buffer that we offered. */
let lastRead: ArrayBufferLike | undefined;

/** These bytes will be overwritten by the next read. */
export function isSharedRead(bytes: Buffer): boolean {
  return bytes.buffer === lastRead;
}

/** By address: its name's last good answer, and how many connects there have been. */
const names = new Map<string, { found: LookupAddress[]; turn: number }>();

/**
 * Resolves a name anew, and starts from its next address each time. Node falls back on the others.
 * A failing resolver must not take down a service that is still where it was.
 */
function rotatingLookup(address: string): LookupFunction {
  return (host, options, done) =>
    lookup(host, { ...options, all: true }, (error, fresh) => {
      const last = names.get(address);
      const [found, turn] = [error ? last?.found : fresh, last?.turn ?? 0];
      if (found === undefined) return done(error, []);
      names.set(address, { found, turn: turn + 1 });
      // Sorted, because a name server may itself rotate its answers.
      const sorted = found.toSorted((a, b) => a.family - b.family || (a.address < b.address ? -1 : 1));
      done(null, [...sorted.splice(turn % sorted.length), ...sorted]);
    });
}

function sharedReading(onChunk: (chunk: Buffer) => void): OnReadOpts {
  return {
    buffer: (sharedBuffer ??= Buffer.allocUnsafeSlow(SHARED_READ_BYTES)),
    callback(count, filled) {
      lastRead = filled.buffer;
      onChunk((filled as Buffer).subarray(0, count));
      return true;
    },
  };
}

/** Node's own error would show any path, even one that is a secret that was put in the wrong option. */
function readTlsFile(option: string, path: string): Promise<Buffer> {
  return readFile(path).catch(({ code }: NodeJS.ErrnoException) => {
    const file = /\.(pem|crt|cer|key)$/i.test(path) ? quote(path) : 'the file';
    throw Object.assign(new Error(`tls.${option}: cannot read ${file} (${code})`), { code });
  });
}

export async function readTlsFiles({ caFile, certFile, keyFile, ...options }: TlsOptions): Promise<ConnectionOptions> {
  if (caFile !== undefined) options.ca = await readTlsFile('caFile', caFile);
  if (certFile !== undefined) options.cert = await readTlsFile('certFile', certFile);
  if (keyFile !== undefined) options.key = await readTlsFile('keyFile', keyFile);
  return options;
}

/** `node:tls` is loaded only for those who use it. */
async function secureConnector(
  tls: TlsOptions,
  hostname: string | undefined,
): Promise<(endpoint: NetConnectOpts) => Socket> {
  const [options, secure] = await Promise.all([readTlsFiles(tls), import('node:tls')]);
  return (endpoint) => {
    const host = hostname ?? (endpoint as { host?: string }).host ?? 'localhost';
    return secure.connect({ servername: isIP(host) ? undefined : host, ...options, ...endpoint });
  };
}

/** Resolves on the socket's event. From now on an abort destroys the socket, and its errors cannot go unhandled. */
function reach<S extends Socket>(socket: S, event: string, signal: AbortSignal): Promise<S> {
  return new Promise((resolve, reject) => {
    const abort = (): void => void socket.destroy(signal.reason);
    socket
      .unref()
      .on('error', reject)
      .once(event, () => resolve(socket));
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
  });
}

/** A server without TLS hangs up, waits, or answers with nonsense, and none of those errors would mention TLS. */
async function reachSecurely(socket: Socket, signal: AbortSignal): Promise<Socket> {
  let isConnected = false;
  socket.once('connect', () => (isConnected = true));
  try {
    return await reach(socket, 'secureConnect', signal);
  } catch (cause) {
    if (!isConnected || (socket as TLSSocket).authorizationError) throw cause;
    // OpenSSL's whole message is mostly the place in its source.
    const { reason = messageOf(cause) } = cause as { reason?: string };
    const message = `the TLS handshake failed (${reason}); does the server use TLS?`;
    throw new MillpondError('CONNECT_FAILED', message, { cause });
  }
}

/**
 * Opens a socket that does not keep the process alive. `signal` is the one that the pool gives `create`:
 * it never aborts once `create` has succeeded, so it also cuts short a driver's own handshake.
 */
export async function dial(
  address: string,
  signal: AbortSignal,
  tls?: TlsOptions,
  { sharedReads, hostname }: DialOptions = {},
): Promise<Socket> {
  const open = tls && (await secureConnector(tls, hostname));
  const connecting: Socket = (open ?? connect)({
    ...parseAddress(address),
    lookup: rotatingLookup(address),
    onread: sharedReads ? sharedReading((chunk) => connecting.emit('data', chunk)) : undefined,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_AFTER_MS,
  });
  const socket = await (tls ? reachSecurely(connecting, signal) : reach(connecting, 'connect', signal));
  return socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_AFTER_MS);
}
