import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Runs each piece of work `delayMs` after it was given, in order. */
function delayLine(delayMs) {
  const queue = [];
  const drain = () => {
    while (queue.length > 0 && queue[0].due <= performance.now()) queue.shift().work();
    if (queue.length > 0) setTimeout(drain, queue[0].due - performance.now());
  };
  return (work) => {
    if (queue.push({ due: performance.now() + delayMs, work }) === 1) setTimeout(drain, delayMs);
  };
}

/**
 * Puts loopback servers `roundTripMs` away. The whole delay falls on requests, which a client cannot tell from half each
 * way; timers add up to a millisecond. Bandwidth is not limited.
 */
export function atDistance(roundTripMs) {
  const [listeners, clients] = [[], new Set()];
  const delay = delayLine(roundTripMs);
  /** The longest chain of requests, each sent after the reply to the one before, whose last reply has come. */
  let depth = 0;

  function relay(client, targetPort) {
    const server = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    let asked = 0;
    clients.add(client);
    client.on('data', (chunk) => {
      const own = depth + 1;
      delay(() => {
        asked = own;
        if (server.writable) server.write(chunk);
      });
    });
    server.on('data', (chunk) => {
      depth = Math.max(depth, asked);
      if (client.writable) client.write(chunk);
    });
    client.on('close', () => clients.delete(client) && delay(() => server.destroySoon()));
    server.on('close', () => client.end());
    for (const socket of [client, server]) socket.on('error', () => {});
  }

  return {
    /** Starts a proxy for a server, and gives its address. For a client with no `addressMap`, `port` is the advertised one. */
    async proxy(targetPort, port = 0) {
      const listener = createServer({ noDelay: true }, (client) => relay(client, targetPort));
      listeners.push(listener);
      await once(listener.listen(port, '127.0.0.1'), 'listening');
      return `127.0.0.1:${listener.address().port}`;
    },
    /**
     * The round trips that `work` waits for, over all the proxies: requests that travel side by side count once. It counts
     * too many if a side takes longer than a round trip to act, or if the client also talks in the background.
     */
    async roundTrips(work) {
      const before = depth;
      await work();
      return depth - before;
    },
    async close() {
      for (const client of clients) client.destroy();
      await Promise.all(listeners.map((listener) => new Promise((resolve) => listener.close(resolve))));
    },
  };
}
