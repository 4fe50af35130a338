import { once } from 'node:events';
import { createServer } from 'node:net';
import thrift from 'thrift';
import { onTestFinished } from 'vitest';
import { connectThrift } from '../../src/thrift/index.js';
import { startProxy } from '../support/proxy.js';
import { Lab, startServer } from './servers.js';

export const WIRES = ['framed', 'buffered'].flatMap((transport) =>
  ['binary', 'compact'].map((protocol) => ({ transport, protocol })),
);
export const STOCK = { binary: thrift.TBinaryProtocol, compact: thrift.TCompactProtocol };

// Each of these ends with the test that made it.

export async function serve(options?) {
  const server = await startServer(options);
  onTestFinished(() => server.kill());
  return server;
}

export async function proxyTo({ port }) {
  const proxy = await startProxy(port);
  onTestFinished(() => proxy.close());
  return proxy;
}

export async function open(servers, options = {}) {
  const service = await connectThrift({ nodes: [servers].flat().map(({ address }) => address), ...options });
  onTestFinished(() => service.close({ timeoutMs: 0 }));
  const events = [];
  service.subscribe((event) => events.push(event));
  return { service, lab: service.client(Lab), events };
}

/** A server that misbehaves: `onRequest` is given each framed, binary request's id, and the socket. */
export async function fake(onRequest) {
  const sockets = new Set();
  const listener = createServer((socket) => {
    sockets.add(socket.on('error', () => {}));
    socket.on('data', (chunk) => {
      for (let at = 0; at < chunk.length; at += 4 + chunk.readInt32BE(at)) {
        server.requests++;
        onRequest(chunk.readInt32BE(at + 12 + chunk.readInt32BE(at + 8)), socket);
      }
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  const server = { address: `127.0.0.1:${listener.address().port}`, requests: 0 };
  return server;
}

/** The bytes that `write` puts out through the stock protocol. */
export function stockBytes(write, protocol = 'binary') {
  const pieces = [];
  write(new STOCK[protocol]({ write: (piece) => pieces.push(Buffer.from(piece)), setCurrSeqId() {} }));
  return Buffer.concat(pieces);
}

export function frame(message) {
  const header = Buffer.alloc(4);
  header.writeInt32BE(message.length);
  return Buffer.concat([header, message]);
}

/** A framed, binary reply that holds one i32, or nothing. */
export function reply(name, id, result?, type = 2) {
  return frame(
    stockBytes((out) => {
      out.writeMessageBegin(name, type, id);
      if (result !== undefined) {
        out.writeFieldBegin('success', thrift.Thrift.Type.I32, 0);
        out.writeI32(result);
      }
      out.writeFieldStop();
    }),
  );
}
