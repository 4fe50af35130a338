// What is overloaded. Each gives `ours()` and perhaps `peer()`, which open a client as { call(n, options), close() }.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import genericPool from 'generic-pool';
import { createPool } from 'millpond';
import { connectGridDB } from 'millpond/griddb';
import { connectKudu } from 'millpond/kudu';
import { connectThrift } from 'millpond/thrift';
import thrift from 'thrift';
import { missing as missingGridDB, startGridDB } from '../../test/griddb/server.js';
import { behindProxies, missing as missingKudu, startCluster } from '../../test/kudu/servers.js';
import { startProxy } from '../../test/support/proxy.js';
import { Lab, missing as missingThrift, startServer } from '../../test/thrift/servers.js';

export const DEADLINE_MS = 1000;
/** Enough that a search costs its server about 5 ms, and far more than it costs the client on the same cores. */
const STORED_ROWS = { kudu: 400_000, griddb: 100_000 };
const LINK_BYTES_PER_MS = 10_000;
const TEXT = 'x'.repeat(20_000);

/** generic-pool as a careful user sets it up: its wait is cut to half the deadline, so that what it sends can succeed. */
function behindGenericPool(factory, work) {
  const pool = genericPool.createPool(factory, { max: 10, acquireTimeoutMillis: DEADLINE_MS / 2 });
  return { call: () => pool.use(work), close: () => pool.drain().then(() => pool.clear()) };
}

const NOTHING = { create: async () => ({}), destroy: async () => {} };

async function plainPool() {
  const work = () => sleep(50);
  return {
    ours() {
      const pool = createPool(NOTHING);
      return { call: (_, options) => pool.use(work, options), close: () => pool.close() };
    },
    peer: () => behindGenericPool(NOTHING, work),
    stop() {},
  };
}

async function thriftCalls() {
  const server = await startServer({ runtime: 'cpp', kind: 'nonblocking', delayMicros: 5000 });
  const create = async () => {
    const connection = thrift.createConnection('127.0.0.1', server.port, { transport: thrift.TFramedTransport });
    await once(connection, 'connect');
    return { connection, client: thrift.createClient(Lab, connection) };
  };
  return {
    async ours() {
      const service = await connectThrift({ nodes: server.address });
      return { call: (_, options) => service.client(Lab, options).add(1, 2), close: () => service.close() };
    },
    peer: () =>
      behindGenericPool({ create, destroy: async ({ connection }) => connection.end() }, ({ client }) =>
        client.add(1, 2),
      ),
    stop: () => server.kill(),
  };
}

/** Lets requests through a proxy no faster than a link of `LINK_BYTES_PER_MS` would, over all its connections. */
function throttle(proxy) {
  let freeAt = 0;
  proxy.onConnection = (pair) => {
    const { up, client } = pair;
    pair.up = (chunk) => {
      freeAt = Math.max(freeAt, performance.now() - 5) + chunk.length / LINK_BYTES_PER_MS;
      up(chunk);
      if (freeAt <= performance.now()) return;
      client.pause();
      setTimeout(() => client.resume(), freeAt - performance.now());
    };
  };
}

const STORES = {
  async kudu() {
    const cluster = await startCluster();
    const { options, serverProxies, close } = await behindProxies(cluster);
    return {
      connect: () => connectKudu({ masters: cluster.addresses }),
      connectThrottled: () => (throttle(serverProxies[0]), connectKudu(options)),
      create: (store, columns) => store.createTable('things', { columns, primaryKey: ['id'] }),
      write: (store, rows, callOptions) => store.upsert('things', rows, callOptions),
      stop: () => close().then(() => cluster.stop()),
    };
  },
  async griddb() {
    const server = await startGridDB({ logWriteMode: 1 });
    const proxy = await startProxy(server.port);
    throttle(proxy);
    return {
      connect: () => connectGridDB(server.options),
      connectThrottled: () => connectGridDB({ ...server.options, nodes: proxy.address }),
      create: (store, columns) => store.createContainer('things', { columns, primaryKey: ['id'] }),
      write: (store, rows, callOptions) => store.put('things', rows, callOptions),
      stop: () => proxy.close().then(() => server.stop()),
    };
  },
};

async function filled(name, count) {
  const kind = await STORES[name]();
  const store = await kind.connect();
  await kind.create(store, { id: 'int32', text: 'string' });
  await kind.write(
    store,
    Array.from({ length: count }, (_, id) => ({ id, text: `text ${id}` })),
  );
  await store.close();
  return kind;
}

/** Each search makes the server read every row. The stores have no other client for Node that does not block. */
async function searches(name) {
  const { connect, stop } = await filled(name, STORED_ROWS[name]);
  const search = (store, options) => store.search('things', { text: 'text 5' }, options);
  return {
    async ours() {
      const store = await connect();
      return { call: (_, options) => search(store, options), close: () => store.close() };
    },
    async peer() {
      const store = await connect();
      const { call, close } = behindGenericPool(NOTHING, () => search(store));
      return { call, close: () => close().then(() => store.close()) };
    },
    stop,
  };
}

/** Writes merge, so it takes a narrow link to make a store the bottleneck and not its callers. */
async function writes(name) {
  const { connectThrottled, write, stop } = await filled(name, 1);
  return {
    async ours() {
      const store = await connectThrottled();
      return { call: (n, options) => write(store, { id: n % 5000, text: TEXT }, options), close: () => store.close() };
    },
    stop,
  };
}

export const SYSTEMS = [
  { title: 'A plain pool', start: plainPool },
  { title: 'Thrift', start: thriftCalls, missing: missingThrift('cpp') },
  { title: 'Kudu searches', start: () => searches('kudu'), missing: missingKudu },
  { title: 'Kudu writes', start: () => writes('kudu'), missing: missingKudu },
  { title: 'GridDB searches', start: () => searches('griddb'), missing: missingGridDB },
  { title: 'GridDB writes', start: () => writes('griddb'), missing: missingGridDB },
];
