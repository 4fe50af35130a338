import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** What a proxy can do to a connection. Each lasts until the connection ends, but for the two that recover. */
export const FAULTS = {
  /** Resets both sides. */
  reset({ client, server }) {
    client.resetAndDestroy();
    server.destroy();
  },
  /** Closes in good order, as a server that restarts does. */
  close({ client, server }) {
    client.end();
    server.destroy();
  },
  /** Swallows all bytes both ways, and keeps both sockets open. */
  blackHole(pair) {
    pair.up = pair.down = () => {};
  },
  /** The server's side is gone, and the client is never told. */
  halfOpen(pair) {
    pair.up = pair.down = () => {};
    pair.silent = true;
    pair.server.destroy();
  },
  /** Lets requests through and swallows the replies. */
  dropReplies(pair) {
    pair.down = () => {};
  },
  /** Passes half of the next reply chunk, then closes. */
  cutReply(pair) {
    pair.down = (chunk) => {
      pair.down = () => {};
      pair.client.end(chunk.subarray(0, chunk.length >> 1));
      pair.server.destroy();
    };
  },
  /** Sends the next replies a byte at a time, then recovers. */
  trickle(pair, bytes = 300) {
    const { client, server, down } = pair;
    let held = Buffer.alloc(0);
    const drip = () => {
      const count = bytes-- > 0 ? 1 : held.length;
      down(held.subarray(0, count));
      held = held.subarray(count);
      if (held.length > 0 && client.writable) setImmediate(drip);
      else server.resume();
    };
    pair.down = (chunk) => {
      if (bytes <= 0 && held.length === 0) return down(chunk);
      const dripping = held.length > 0;
      held = Buffer.concat([held, chunk]);
      server.pause();
      if (!dripping) drip();
    };
  },
  /** Stops reading requests for a while, then recovers. */
  slowReader({ client }, pauseMs = 150) {
    client.pause();
    setTimeout(() => client.resume(), pauseMs).unref();
  },
};

/** A TCP proxy on loopback, in front of a loopback port, that breaks connections on demand. */
export async function startProxy(targetPort, port = 0) {
  const pairs = new Set();
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    const forward = (socket) => (chunk) => socket.writable && socket.write(chunk);
    const pair = { client, server, up: forward(server), down: forward(client), silent: false };
    pairs.add(pair);
    proxy.accepted++;
    client.on('data', (chunk) => pair.up(chunk)).on('error', () => {});
    server.on('data', (chunk) => pair.down(chunk)).on('error', () => {});
    client.on('close', () => {
      pairs.delete(pair);
      server.destroySoon();
    });
    server.on('close', () => pair.silent || client.end());
    proxy.onConnection?.(pair);
  });
  await once(listener.listen(port, '127.0.0.1'), 'listening');
  const proxy = {
    port: listener.address().port,
    address: `127.0.0.1:${listener.address().port}`,
    accepted: 0,
    /** The open connections. Replace a pair's `up` or `down` to watch or change its bytes. */
    pairs,
    /** Set it to be given each new pair. */
    onConnection: undefined,
    /** Applies one of FAULTS to every open connection. */
    inject(fault, ...args) {
      for (const pair of pairs) FAULTS[fault](pair, ...args);
    },
    close() {
      for (const { client } of pairs) client.destroy();
      return new Promise((resolve) => listener.close(resolve));
    },
  };
  return proxy;
}
