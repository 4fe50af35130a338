// Community Edition is one node, so a cluster is played by stand-ins in front of it.
import { expect } from 'vitest';
import { checkOptions } from '../../src/base/options.js';
import { GRIDDB_OPTIONS } from '../../src/griddb/options.js';
import { failureOf } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { griddbTests } from './harness.js';
import { ITEMS, item, items } from './samples.js';
import { LOGIN } from './server.js';
import { failure, int32 } from './stand-in.js';

const { recorded } = griddbTests('routing');
const PARTITIONS = 16;
const [NOT_MASTER, NOT_OWNER] = [10_009, 10_010];
const ANY_NODE = ['connect', 'login', 'disconnect'];

/** Three nodes. The first is the master, and the others own the even and the odd partitions, until a test says otherwise. */
async function startCluster(standIn) {
  const nodes = [await standIn(), await standIn(), await standIn()];
  const cluster = { nodes, master: nodes[0], ownerOf: (partition) => nodes[1 + (partition % 2)], refusals: 0 };
  const addressOf = (node) => Buffer.concat([Buffer.of(127, 0, 0, 1), int32(node.advertisedPort ?? node.port)]);
  const success = (...parts) => Buffer.concat([Buffer.of(0), int32(PARTITIONS), ...parts]);
  const outcomeAt = (node, { statement, partition, bytes }) => {
    const [isMaster, owner] = [node === cluster.master, cluster.ownerOf(partition)];
    if (ANY_NODE.includes(statement) || (statement !== 'address' && node === owner)) return undefined;
    if (statement !== 'address') {
      cluster.refusals++;
      return failure(3, NOT_OWNER);
    }
    if (bytes.length > 40) return success(Buffer.of(0, 0, Number(isMaster), 0), addressOf(cluster.master));
    if (!isMaster) return failure(3, NOT_MASTER);
    return owner ? success(Buffer.of(1), addressOf(owner), Buffer.of(0)) : success(Buffer.of(0, 0));
  };
  for (const node of nodes) {
    node.onRequest = (exchange) => {
      const outcome = outcomeAt(node, exchange);
      if (outcome) exchange.answer(outcome);
      return outcome !== undefined;
    };
  }
  return cluster;
}

const nodesOf = (grid) => grid.stats().nodes.map(({ node }) => node);

recorded('finds the master through a follower, and sends each container to its owner', async ({ connect, standIn }) => {
  const cluster = await startCluster(standIn);
  const grid = await connect({ nodes: [`127.0.0.1:${await freePort()}`, cluster.nodes[2].address] });
  for (const name of ['routed@2', 'routed@3']) await grid.createContainer(name, ITEMS);
  await grid.putMany({ 'routed@2': item(2), 'routed@3': item(3) });
  expect([await grid.get('routed@2', 2), await grid.get('routed@3', 3)]).toEqual(items(2, 2));
  expect(await grid.listContainers()).toEqual(['routed@2', 'routed@3']);
  expect([cluster.refusals, ...cluster.nodes.map((node) => node.count('put'))]).toEqual([0, 0, 1, 1]);
  expect(nodesOf(grid)).toEqual(expect.arrayContaining(cluster.nodes.map(({ address }) => address)));
});

recorded('follows a partition to its new owner, and waits while it has none', async ({ connect, standIn }) => {
  const cluster = await startCluster(standIn);
  const [master, first, second] = cluster.nodes;
  const grid = await connect({ nodes: [master.address] });
  await grid.createContainer('moved@0', ITEMS);
  await grid.put('moved@0', item(0));
  cluster.ownerOf = () => undefined;
  const asked = master.count('address');
  const put = grid.put('moved@0', item(1));
  await until(() => master.count('address') > asked + 3 * PARTITIONS);
  cluster.ownerOf = () => second;
  await put;
  expect(await grid.search('moved@0', {})).toEqual(items(2));
  await until(() => first.pairs.size === 0);
  expect(nodesOf(grid)).toEqual([master.address, second.address]);
});

for (const fate of ['dies', 'goes silent']) {
  recorded(`carries on when the only seed, the master and owner, ${fate}`, async ({ connect, standIn }) => {
    const cluster = await startCluster(standIn);
    const [seed, heir] = cluster.nodes;
    const name = `${fate.replace(' ', '_')}@0`;
    cluster.ownerOf = (partition) => (partition === 0 ? seed : heir);
    const grid = await connect({ nodes: [seed.address], pool: { validateAfterIdleMs: 0, createTimeoutMs: 1000 } });
    await grid.createContainer(name, ITEMS);
    await grid.put(name, item(0));
    Object.assign(cluster, { master: heir, ownerOf: () => heir });
    if (fate === 'dies') await seed.close();
    else {
      seed.onRequest = () => true;
      await failureOf(grid.get(name, 0, { timeoutMs: 200 }));
    }
    await grid.put(name, item(1));
    expect(await grid.search(name, {})).toEqual(items(2));
  });
}

recorded('reaches a seed as it was spelt, whatever it advertises', async ({ connect, standIn }) => {
  const cluster = await startCluster(standIn);
  const [seed] = cluster.nodes;
  seed.advertisedPort = await freePort();
  cluster.ownerOf = () => seed;
  const grid = await connect({ nodes: [seed.address] });
  await grid.createContainer('natted', ITEMS);
  expect(nodesOf(grid)).toEqual([seed.address]);
});

recorded(
  'names the seed and an advertised address that is out of reach, which addressMap cures',
  async ({ connect, standIn }) => {
    const [seed, hidden] = (await startCluster(standIn)).nodes;
    hidden.advertisedPort = await freePort();
    const advertised = `127.0.0.1:${hidden.advertisedPort}`;
    const lost = await connect({ nodes: [seed.address] });
    await until(async () => {
      const { message } = await failureOf(lost.createContainer('mapped@0', ITEMS, { timeoutMs: 500 }));
      return message.includes(`${seed.address} advertises ${advertised}`) && message.includes('use addressMap');
    });
    const grid = await connect({ nodes: [seed.address], addressMap: { [advertised]: hidden.address } });
    await grid.createContainer('mapped@0', ITEMS);
    expect(hidden.count('create')).toBe(1);
  },
);

recorded(
  'goes to the master that a follower names, when a seed that was the master leads there',
  async ({ connect, standIn }) => {
    const cluster = await startCluster(standIn);
    const [master, seed] = cluster.nodes;
    // The seed's name first leads to the master, which advertises its own address.
    seed.advertisedPort = master.port;
    Object.assign(cluster, { master: seed, ownerOf: () => cluster.master });
    const grid = await connect({ nodes: [seed.address] });
    await grid.createContainer('rotated', ITEMS);
    for (const id of [0, 1]) {
      cluster.master = master;
      seed.inject('reset');
      await grid.put('rotated', item(id));
    }
    expect(await grid.search('rotated', {})).toEqual(items(2));
    expect(nodesOf(grid)).toEqual([seed.address, master.address]);
  },
);

recorded('moves to other seeds, for SQL too, when its settings change', async ({ grid, front, sqlFront, standIn }) => {
  await grid.createContainer('reseeded', ITEMS);
  await grid.execute("INSERT INTO reseeded VALUES (1, 'item 1')");
  const seed = await standIn();
  const options = { nodes: seed.address, sqlPort: sqlFront.port, ...LOGIN };
  grid.reconfigure(checkOptions('test', GRIDDB_OPTIONS, options));
  expect([await grid.get('reseeded', 1), await grid.sql('SELECT * FROM reseeded').toArray()]).toEqual([
    item(1),
    [item(1)],
  ]);
  expect([nodesOf(grid), seed.count('get')]).toEqual([[seed.address, sqlFront.address], 1]);
  await until(() => front.pairs.size === 0);
});
