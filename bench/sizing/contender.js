import { createPool } from 'millpond';
import pg from 'pg';
import { contend, load } from '../harness.js';

const [url, size] = process.argv.slice(2);
const pool = createPool({
  ...(size === 'auto' ? { max: 200, autoSize: true } : { max: Number(size) }),
  acquireTimeoutMs: 30_000,
  async create() {
    const client = new pg.Client(url);
    await client.connect();
    return client;
  },
  destroy: (client) => client.end(),
});

async function update(client) {
  await client.query('begin');
  await client.query('update counters set n = n + 1 where id = $1', [Math.floor(Math.random() * 5)]);
  await client.query('commit');
}

await contend(async (work) => ({ ...(await load(work, () => pool.use(update))), limit: pool.stats().limit }));
