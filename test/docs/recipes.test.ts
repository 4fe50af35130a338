import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { saved } from '../monitor/support.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { describeNeeding } from '../support/needs.js';
import * as postgres from '../support/postgres.js';
import * as redis from '../support/redis.js';
import { ROOT } from '../support/script.js';

const PAGE = 'docs/recipes.md';
const [pgType, transaction, redisType, blocking, logging] = examplesIn(PAGE);

describeNeeding(PAGE, postgres.missing ?? redis.missing, () => {
  let servers;
  beforeAll(async () => void (servers = await Promise.all([postgres.startPostgres(), redis.startRedis()])));
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  function run(examples, after) {
    const [config] = examplesIn(PAGE, 'yaml');
    const file = saved({
      f: config,
      'postgres.js': pgType,
      'redis.js': redisType,
      'package.json': '{ "type": "module" }',
    });
    symlinkSync(join(ROOT, 'node_modules'), join(dirname(file), 'node_modules'));
    const env = { DATABASE_URL: servers[0].url, REDIS_URL: servers[1].url };
    return runExamples(examples, {
      replace: { 'millpond.yaml': file },
      env,
      after: `${after}\nawait services.close();`,
    });
  }

  it('rolls a failed transaction back, and keeps its connection', async () => {
    const after = `
      const query = (text) => services.pool('db').use((client) => client.query(text));
      await query("create table accounts (name text, balance int check (balance >= 0)); insert into accounts values ('a', 5), ('b', 0)");
      await transfer('a', 'b', 3);
      for (let i = 0; i < 5; i++) await transfer('a', 'b', 3).catch(({ code }) => console.log(code));
      const { rows } = await query('select balance from accounts order by name');
      console.log(rows.map(({ balance }) => balance).join(), services.stats()[0].destroyed);`;
    expect(await run(transaction, after)).toBe(`${'23514\n'.repeat(5)}2,3 0`);
  });

  it('shares Redis connections, and replaces one that the server ends', async () => {
    const after = `
      await Promise.all(Array.from({ length: 50 }, () => cache.use((redis) => redis.incr('n'))));
      await cache.use((redis) => redis.sendCommand(['CLIENT', 'KILL', 'TYPE', 'normal', 'SKIPME', 'no']));
      while (cache.stats().size > 0) await new Promise((resolve) => setTimeout(resolve, 10));
      console.log(element, await cache.use((redis) => redis.get('n')));`;
    expect(await run([transaction, blocking], after)).toBe('first 50');
  });

  it('logs through pino', async () => {
    const after = `
      await services.pool('db').use((client) => client.query('select pg_terminate_backend(pg_backend_pid())')).catch(() => {});
      while (services.stats()[0].invalid === 0) await new Promise((resolve) => setTimeout(resolve, 10));`;
    const records = (await run(logging, after)).split('\n').map((line) => JSON.parse(line));
    expect(records).toContainEqual(expect.objectContaining({ name: 'millpond', level: 40, pool: 'db' }));
  });
});
