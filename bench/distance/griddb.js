import { setTimeout as sleep } from 'node:timers/promises';
import { connectGridDB } from 'millpond/griddb';
import { missing, startGridDB } from '../../test/griddb/server.js';
import { atDistance } from '../../test/support/distance.js';
import { freePort } from '../../test/support/loopback.js';
import { SHAPES } from '../griddb/shapes.js';
import { compare, node, printHeader, selected } from '../harness.js';
import { bound, COUNTING_MS, DISTANCES_MS, loneWriteMs } from './bounds.js';

const CONTENDERS = ['millpond', 'griddb-node-api'];
const COLUMNS = { id: 'int64', c0: 'string' };

const CASES = {
  '`put`, 1 caller': { goal: 0.8, call: 'put', callers: 1 },
  '`put`, 100 callers': { goal: 10, call: 'put', callers: 100 },
  '`put` then `remove`, 100 callers': { goal: 10, call: 'putRemove', callers: 100 },
  '`put` of 100,000 rows at once': { goal: 1, call: 'putRows', rows: 100_000, callers: 1 },
};

/** Makes 200 calls a second for three seconds, whatever becomes of them, and gives the longest wait. */
async function alternate(grid) {
  await grid.put('far', { id: -1 });
  const began = performance.now();
  const waits = [];
  for (let id = 0; id < 600; id++) {
    const due = began + id * 5;
    await sleep(due - performance.now());
    const call = id % 2 ? grid.remove('far', id) : grid.put('far', { id });
    waits.push(call.then(() => performance.now() - due));
  }
  return Math.max(...(await Promise.all(waits)));
}

export default async function griddb() {
  if (missing) return console.log(`GridDB skipped: ${missing}`);
  const relayPort = await freePort();
  const server = await startGridDB({ logWriteMode: 1, relayPort });
  const { options } = server;
  const withContainers = async (ms, names, columns, work) => {
    const far = atDistance(ms);
    await far.proxy(relayPort, server.port);
    const grid = await connectGridDB(options);
    try {
      for (const name of names) await grid.createContainer(name, { columns });
      const result = await work(grid, far);
      for (const name of names) await grid.dropContainer(name);
      return result;
    } finally {
      await grid.close();
      await far.close();
    }
  };
  const race = (ms, title, { goal, ...own }) => {
    const perContender = (make) => Object.fromEntries(CONTENDERS.map((name) => [name, make(name)]));
    const names = perContender((name) => [`${name}@0`]);
    const contenders = perContender((name) => node(new URL('../griddb/contender.js', import.meta.url), name));
    const work = { shape: 'reading', containers: 1, stored: 0, names, options, ...own };
    return withContainers(ms, Object.values(names).flat(), SHAPES.reading().columns, () =>
      compare({ title, goal, contenders, work, warmUpRounds: 1, roundMs: 200 }),
    );
  };
  try {
    if (process.env.GRIDDB_NODE_API) {
      printHeader();
      for (const ms of DISTANCES_MS) {
        for (const [what, work] of Object.entries(CASES)) {
          const title = `GridDB at ${ms} ms: ${what}`;
          if (selected(title)) await race(ms, title, work);
        }
      }
    } else console.log('Comparisons skipped: GRIDDB_NODE_API does not name a build of griddb-node-api');
    console.log();
    printHeader(['Bound', 'Measured', 'Goal']);
    const within = (ms, work) => () => withContainers(ms, ['far'], COLUMNS, work);
    const putFiveMegabytes = async (grid, far) => {
      const rows = Array.from({ length: 5000 }, (_, id) => ({ id, c0: 'x'.repeat(1000) }));
      await grid.put('far', rows[0]);
      return far.roundTrips(() => grid.put('far', rows));
    };
    await bound('GridDB, a `put` of 5 MB', 5, 'round trips', within(COUNTING_MS, putFiveMegabytes));
    await bound('GridDB at 20 ms: the longest wait of 200 puts and removes a second', 500, 'ms', within(20, alternate));
    const connect = `(await import('millpond/griddb')).connectGridDB(${JSON.stringify(options)})`;
    for (const ms of DISTANCES_MS) {
      const measure = within(ms, () => loneWriteMs(connect, 'put', 'far'));
      await bound(`GridDB at ${ms} ms: a lone write beside a million rows`, 1000, 'ms', measure);
    }
  } finally {
    await server.stop();
  }
}
