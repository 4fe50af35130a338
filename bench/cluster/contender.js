import { once } from 'node:events';
import genericPool from 'generic-pool';
import { connectThrift } from 'millpond/thrift';
import thrift from 'thrift';
import { Lab } from '../../test/thrift/servers.js';
import { contend, load } from '../harness.js';

const [name, nodes, max = '10'] = process.argv.slice(2);

async function millpond() {
  const lab = (await connectThrift({ nodes, pool: { max: Number(max) } })).client(Lab);
  return () => lab.add(1, 2);
}

function roundRobin() {
  const pools = nodes.split(',').map((address) => {
    const [host, port] = address.split(':');
    const create = async () => {
      const connection = thrift.createConnection(host, Number(port), { transport: thrift.TFramedTransport });
      await once(connection, 'connect');
      return { connection, client: thrift.createClient(Lab, connection) };
    };
    return genericPool.createPool(
      { create, destroy: async ({ connection }) => connection.end() },
      { max: Number(max) },
    );
  });
  let turn = 0;
  return () => pools[turn++ % pools.length].use(({ client }) => client.add(1, 2));
}

const call = name === 'millpond' ? await millpond() : roundRobin();

await contend(async (work) => {
  if (!work.p99) return load(work, call);
  const times = [];
  const { count } = await load(work, async () => {
    const began = performance.now();
    await call();
    times.push(performance.now() - began);
  });
  return { count, p99: times.toSorted((a, b) => a - b)[Math.floor(times.length * 0.99)] };
});
