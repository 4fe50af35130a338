import { lookup } from 'node:dns';
import { readFile } from 'node:fs/promises';
import { connect, isIP, type LookupFunction, type NetConnectOpts, type OnReadOpts, type Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { parseAddress } from '../base/address.js';
import type { TlsOptions } from './tls-options.js';

const KEEPALIVE_AFTER_MS = 30_000;
/** Node's own 250 ms gives up on a distant server that was about to answer. */
const NEXT_ADDRESS_AFTER_MS = 1000;

const SHARED_READ_BYTES = 256 * 1024;

export interface DialOptions {
  /** Reads into one buffer for all sockets, which saves an allocation a read. A chunk is good only during its event. */
  sharedReads?: boolean;
}

let sharedBuffer: Buffer | undefined;

/** These bytes will be overwritten by the next read. */
export function isSharedRead(bytes: Buffer): boolean {
  return bytes.buffer === sharedBuffer?.buffer;
}

const turns = new Map<string, number>();

/** Resolves a name anew, and starts from its next address each time. Node falls back on the others. */
function rotatingLookup(address: string): LookupFunction {
  return (host, options, done) =>
    lookup(host, { ...options, all: true }, (error, found) => {
      if (error) return done(error, []);
      const turn = turns.get(address) ?? 0;
      turns.set(address, turn + 1);
      // Sorted, because a name server may itself rotate its answers.
      const sorted = found.toSorted((a, b) => a.family - b.family || (a.address < b.address ? -1 : 1));
      done(null, [...sorted.splice(turn % sorted.length), ...sorted]);
    });
}

function sharedReading(onChunk: (chunk: Buffer) => void): OnReadOpts {
  const buffer = (sharedBuffer ??= Buffer.allocUnsafeSlow(SHARED_READ_BYTES));
  return {
    buffer,
    callback(count) {
      onChunk(buffer.subarray(0, count));
      return true;
    },
  };
}

export async function readTlsFiles({ caFile, certFile, keyFile, ...options }: TlsOptions): Promise<ConnectionOptions> {
  if (caFile !== undefined) options.ca = await readFile(caFile);
  if (certFile !== undefined) options.cert = await readFile(certFile);
  if (keyFile !== undefined) options.key = await readFile(keyFile);
  return options;
}

/** `node:tls` is loaded only for those who use it. */
async function secureConnector(tls: TlsOptions): Promise<(endpoint: NetConnectOpts) => Socket> {
  const [options, secure] = await Promise.all([readTlsFiles(tls), import('node:tls')]);
  return (endpoint) => {
    const { host = 'localhost' } = endpoint as { host?: string };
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

/**
 * Opens a socket that does not keep the process alive. `signal` is the one that the pool gives `create`:
 * it never aborts once `create` has succeeded, so it also cuts short a driver's own handshake.
 */
export async function dial(
  address: string,
  signal: AbortSignal,
  tls?: TlsOptions,
  { sharedReads }: DialOptions = {},
): Promise<Socket> {
  const open = tls && (await secureConnector(tls));
  const connecting: Socket = (open ?? connect)({
    ...parseAddress(address),
    lookup: rotatingLookup(address),
    onread: sharedReads ? sharedReading((chunk) => connecting.emit('data', chunk)) : undefined,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_AFTER_MS,
  });
  const socket = await reach(connecting, tls ? 'secureConnect' : 'connect', signal);
  return socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_AFTER_MS);
}
