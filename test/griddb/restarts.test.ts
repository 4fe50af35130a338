// What a client has learnt from one run of a server must not be used on the next.
import { expect } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { griddbTests } from './harness.js';
import { ITEMS, item } from './samples.js';

const { real } = griddbTests('restarts');
const ORDERS = { columns: { id: 'int32', customer: 'string' } };

async function restart(server, changes) {
  await server.kill();
  if (changes) server.wipe(changes);
  await server.restart();
}

/** Reads a first page, with the fetch of the second held back, so that the server still holds the result. */
async function begin(grid, front, customer) {
  const pages = grid.query('orders', `select * where customer = '${customer}'`).pages()[Symbol.asyncIterator]();
  const held = front.intercept('fetch');
  await pages.next();
  return { pages, fetch: await held };
}

real(
  "gives a stream none of another query's rows, and lets it close none",
  async ({ grid, front, connect, standIn, server }) => {
    await grid.createContainer('orders', ORDERS);
    await grid.put(
      'orders',
      times(80_000, (id) => ({ id, customer: id % 2 ? 'bob' : 'alice' })),
    );
    const [otherFront, thirdFront] = [await standIn(), await standIn()];
    const [other, third] = [await connect({ nodes: otherFront.address }), await connect({ nodes: thirdFront.address })];
    // After each start, the first results get the same ids.
    await restart(server);
    const reader = await begin(grid, front, 'alice');
    const leaver = await begin(third, thirdFront, 'alice');
    // Neither can reach the new run before the other client has opened its queries.
    const waiting = [];
    for (const one of [front, thirdFront])
      one.onRequest = (exchange) => exchange.statement === 'describe' && waiting.push(exchange);
    await restart(server);
    const bobs = [await begin(other, otherFront, 'bob'), await begin(other, otherFront, 'bob')];
    const left = leaver.pages.return();
    for (const one of [front, thirdFront]) one.onRequest = undefined;
    for (const exchange of waiting) exchange.forward();
    expect(await failureOf(reader.pages.next())).toMatchObject({
      code: 'SERVER_ERROR',
      message: expect.stringContaining('restarted'),
    });
    await left;
    await until(() => grid.stats().pendingCalls + third.stats().pendingCalls === 0);
    for (const { pages, fetch } of bobs) {
      fetch.forward();
      let count = 1000;
      for await (const rows of pages) count += rows.length;
      expect(count).toBe(40_000);
    }
  },
);

real(
  'takes no container for another, though the old socket still looks open',
  async ({ connect, bystander, front, server }) => {
    await restart(server, {});
    const grid = await connect({ pool: { concurrency: 1, validateAfterIdleMs: Infinity } });
    await grid.createContainer('mine@0', ITEMS);
    await grid.put('mine@0', item(1, 'mine'));
    front.inject('halfOpen');
    await restart(server, {});
    const other = await bystander();
    await other.createContainer('theirs@0', ITEMS);
    await other.put('theirs@0', item(1, 'theirs'));
    // The first takes the dead connection, so that the second opens one.
    const control = new AbortController();
    const stuck = failureOf(grid.search('mine@0', {}, { signal: control.signal }));
    expect(await failureOf(grid.search('mine@0', {}))).toMatchObject({ code: 'UNKNOWN_TABLE' });
    control.abort();
    await stuck;
  },
);

real('places and lists containers by the partitions of a cluster made anew', async ({ grid, bystander, server }) => {
  const names = times(8, (at) => `placed${at}`);
  await grid.listContainers();
  await restart(server, { partitions: 23 });
  for (const name of names) await grid.createContainer(name, ITEMS);
  const other = await bystander();
  for (const name of names) expect(await other.count(name, {})).toBe(0);
  await restart(server, { partitions: 31 });
  await (await bystander()).createContainer('late@30', ITEMS);
  expect(await grid.listContainers()).toEqual(['late@30']);
});
