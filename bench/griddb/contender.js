// One contender. The first round sets it up; each call checks what it reads.
import { createRequire } from 'node:module';
import { contend, load } from '../harness.js';
import { SHAPES } from './shapes.js';

const range = (from, count, make) => Array.from({ length: count }, (_, at) => make(from + at));

const CONTENDERS = {
  async millpond({ options, names, rows, way }, { object }) {
    const { connectGridDB, tql } = await import('millpond/griddb');
    const fromFile = async () => {
      const { openServices } = await import('millpond/services');
      const monitor = ['alerts', { type: 'http', port: 0 }];
      return (await openServices({ services: { grid: { type: 'griddb', ...options } }, monitor })).griddb('grid');
    };
    const grid = await (way === 'monitored' ? fromFile() : connectGridDB(options));
    const extra = way === 'signal' ? () => ({ signal: new AbortController().signal }) : () => undefined;
    return {
      put: (at, id) => grid.put(names[at], object(id), extra()),
      putRows: (at, id) => grid.put(names[at], range(id * rows, rows, object)),
      putMany: (_, id) => grid.putMany(Object.fromEntries(names.map((name) => [name, range(id * rows, rows, object)]))),
      putRemove: (at, id) => grid.put(names[at], object(id)).then(() => grid.remove(names[at], id)),
      get: async (at, id) => Number((await grid.get(names[at], id, extra())).id),
      search: async (at, id) =>
        (
          await grid.search(names[at], {
            id: way === 'in' ? { in: range(id, rows, Number) } : { gte: id, lt: id + rows },
          })
        ).length,
      async query(at) {
        let count = 0;
        for await (const row of grid.query(names[at], way === 'where' ? tql`select * where id >= ${0}` : 'select *')) {
          if (row.id >= 0) count++;
        }
        return count;
      },
      transaction: (at, id) =>
        grid.transaction(names[at], async (tx) => {
          for (let row = 0; row < rows; row++) await tx.put(object(id * rows + row));
        }),
    };
  },

  async 'griddb-node-api'({ options, names, rows, call, way }, { array }) {
    const { StoreFactory } = createRequire(import.meta.url)(process.env.GRIDDB_NODE_API);
    const { nodes, ...login } = options;
    const store = StoreFactory.getInstance().getStore({ notificationMember: nodes[0], ...login });
    const containers = await Promise.all(names.map((name) => store.getContainer(name)));
    if (call === 'transaction') for (const container of containers) container.setAutoCommit(false);
    // It takes no signal, so its caller looks before each call.
    const check = way === 'signal' ? () => new AbortController().signal.throwIfAborted() : () => {};
    const opened = (at) => {
      check();
      return containers[at];
    };
    const anyOf = (id) => range(id, rows, (key) => `id = ${key}`).join(' or ');
    const count = async (at, text) => {
      let found = 0;
      for (const set = await containers[at].query(text).fetch(); set.hasNext(); ) if (set.next()[0] >= 0) found++;
      return found;
    };
    return {
      put: (at, id) => opened(at).put(array(id)),
      putRows: (at, id) => containers[at].multiPut(range(id * rows, rows, array)),
      putMany: (_, id) =>
        store.multiPut(Object.fromEntries(names.map((name) => [name, range(id * rows, rows, array)]))),
      putRemove: (at, id) => containers[at].put(array(id)).then(() => containers[at].remove(id)),
      get: async (at, id) => (await opened(at).get(id))[0],
      search: (at, id) => count(at, `select * where ${way === 'in' ? anyOf(id) : `id >= ${id} and id < ${id + rows}`}`),
      query: (at) => count(at, way === 'where' ? 'select * where id >= 0' : 'select *'),
      // A container has one transaction at a time. Every call blocks, so with no await none can interleave.
      transaction(at, id) {
        const puts = range(id * rows, rows, (key) => containers[at].put(array(key)));
        return Promise.all([...puts, containers[at].commit()]);
      },
    };
  },
};

async function prepare(work) {
  const { call, shape, size, keys = Infinity, stored, rows } = work;
  const name = process.argv[2];
  const names = work.names[name];
  const run = (await CONTENDERS[name]({ ...work, names }, SHAPES[shape](size)))[call];
  // Every container is met once before the clock matters, as the addon's are when they are opened.
  let made = 0;
  const next = () => run(made % names.length, Math.floor(made++ / names.length) % keys);
  if (stored === 0) {
    await Promise.all(names.map(() => call === 'put' && next()));
    return next;
  }
  const choices = call === 'search' ? stored - rows : stored;
  const read = async () => {
    const id = (made * 7919) % choices;
    const found = await run(made++ % names.length, id);
    if (found !== { get: id, search: rows, query: stored }[call]) throw new Error(`a wrong answer to ${call}`);
  };
  await Promise.all(names.map(read));
  return read;
}

let call;
await contend(async (work) => load(work, (call ??= await prepare(work))));
