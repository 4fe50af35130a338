import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import pg from 'pg';
import { createClient } from 'redis';
import { expect, it, onTestFinished } from 'vitest';
import { labServer, saved } from '../monitor/support.js';
import { times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import * as postgres from '../support/postgres.js';
import * as redis from '../support/redis.js';
import { ROOT } from '../support/script.js';

const EXAMPLE = join(ROOT, 'examples/tenants');
const TENANTS = ['acme', 'globex', 'initech'];

async function connected(url, work) {
  const client = new pg.Client(url);
  await client.connect();
  return work(client).finally(() => client.end());
}

/** The tenants' databases, and two logins that take turns, as is usual for rotating a password with no gap. */
async function startLedgers() {
  const server = await postgres.startPostgres();
  onTestFinished(() => server.stop());
  const query = (text) => connected(server.url, async (client) => (await client.query(text)).rows);
  await query("create role blue login superuser password 'first'; create role green login superuser password 'second'");
  for (const tenant of TENANTS) {
    await query(`create database tenant_${tenant}`);
    const schema = readFileSync(join(EXAMPLE, 'schema.sql'), 'utf8');
    await connected(new URL(`tenant_${tenant}`, server.url).href, (client) => client.query(schema));
  }
  const [{ hba_file }] = await query('show hba_file');
  writeFileSync(hba_file, 'host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n');
  await query('select pg_reload_conf()');
  return { query, urlFor: (login) => server.url.replace('postgres@', `${login}@`) };
}

async function startCounters() {
  const server = await redis.startRedis();
  const admin = await createClient({ url: server.url }).connect();
  onTestFinished(() => {
    admin.destroy();
    return server.stop();
  });
  const setUser = (...rules) => admin.sendCommand(['ACL', 'SETUSER', 'app', ...rules]);
  await setUser('on', '>first', '~*', '+@all');
  return { setUser, urlFor: (password) => server.url.replace('//', `//app:${password}@`) };
}

async function startApp(overlay) {
  const [PORT, MONITOR_PORT] = [await freePort(), await freePort()];
  const child = spawn(process.execPath, [join(EXAMPLE, 'main.js'), overlay], {
    env: { ...process.env, PORT, MONITOR_PORT },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => child.kill('SIGKILL'));
  const log = [];
  createInterface(child.stdout).on('line', (line) => log.push(JSON.parse(line)));
  await until(() => log.some(({ msg }) => msg.includes('listening')), 30_000);
  return {
    child,
    log,
    health: async () => (await fetch(`http://127.0.0.1:${MONITOR_PORT}/health`)).json(),
    async ask(path, body) {
      const post = body && {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
      };
      const response = await fetch(`http://127.0.0.1:${PORT}/tenants/${path}`, post);
      return { status: response.status, ...(await response.json()) };
    },
    reload() {
      const seen = log.length;
      child.kill('SIGHUP');
      return until(() => log.slice(seen).find(({ msg }) => msg.endsWith('reloaded')), 30_000);
    },
  };
}

describeNeeding('the tenants example', postgres.missing ?? redis.missing, () => {
  it('fails no request under load while passwords rotate and a node moves', async () => {
    const [ledgers, counters, first, second] = await Promise.all([
      startLedgers(),
      startCounters(),
      labServer(),
      labServer(),
    ]);
    const overlayFor = ({ address }) => `services:
      ledgers: { options: { url: "\${file:postgres}" }, pool: { maxTotal: 6 } }
      counters: { options: { url: "\${file:redis}" } }
      calculator: { nodes: ${address} }`;
    const overlay = saved({
      overlay: overlayFor(first),
      postgres: ledgers.urlFor('blue:first'),
      redis: counters.urlFor('first'),
    });
    const write = (name, text) => writeFileSync(join(dirname(overlay), name), `${text}\n`);
    const app = await startApp(overlay);

    const answers = [];
    const load = new AbortController();
    onTestFinished(() => load.abort());
    const callers = times(12, async (caller) => {
      const tenant = TENANTS[caller % TENANTS.length];
      for (let turn = 0; !load.signal.aborted; turn++)
        answers.push({
          tenant,
          ...(await app.ask(`${tenant}/payments`, { id: `p${caller}_${turn}`, amount: 5, fee: 2 })),
        });
    });
    const moreAnswers = (goal = answers.length + 100) => until(() => answers.length >= goal, 30_000);
    await moreAnswers();

    write('postgres', ledgers.urlFor('green:mistyped'));
    expect(await app.reload()).toMatchObject({
      msg: 'not reloaded',
      err: { message: expect.stringContaining('"ledgers" cannot change') },
    });

    await counters.setUser('>second');
    write('redis', counters.urlFor('second'));
    write('postgres', ledgers.urlFor('green:second'));
    write('overlay', overlayFor(second));
    expect(await app.reload()).toMatchObject({ msg: 'reloaded', changed: ['ledgers', 'counters', 'calculator'] });
    await Promise.all([counters.setUser('<first'), ledgers.query('alter role blue nologin')]);
    await until(async () => (await ledgers.query("select from pg_stat_activity where usename = 'blue'")).length === 0);
    await moreAnswers();
    await first.kill();
    await moreAnswers();
    load.abort();
    await Promise.all(callers);

    expect(answers.filter(({ status }) => status !== 201)).toEqual([]);
    for (const tenant of TENANTS) {
      const paid = answers.filter((answer) => answer.tenant === tenant).length;
      expect(await app.ask(`${tenant}/report`)).toEqual({ status: 200, payments: `${paid}`, balance: `${paid * 7}` });
    }
    expect(await app.ask('acme/payments', { id: 'p0_0', amount: 1, fee: 1 })).toMatchObject({ status: 409 });
    expect(await app.ask('nobody/report')).toMatchObject({ status: 404 });
    expect(await app.health()).toMatchObject({
      healthy: true,
      services: [{ name: 'ledgers' }, { name: 'counters' }, { name: 'calculator', nodes: [{ node: second.address }] }],
    });
    expect(JSON.stringify(app.log)).not.toMatch(/mistyped|:first|:second/);
    app.child.kill('SIGTERM');
    expect(await once(app.child, 'exit')).toEqual([0, null]);
  }, 120_000);
});
