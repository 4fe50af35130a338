// Two services of two nodes each: one as the defaults have it, and one buffered, compact and pipelined.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connectThrift } from 'millpond/thrift';
import { Ledger } from '../soak/ledger.js';
import { startProxy } from '../support/proxy.js';
import { Lab, startServer, types } from './servers.js';

export const missing = undefined;

const SETUPS = [
  { wire: { transport: 'framed', protocol: 'binary' }, concurrency: 1 },
  { wire: { transport: 'buffered', protocol: 'compact' }, concurrency: 8 },
];
const IDEMPOTENT = ['add', 'echo', 'mirror', 'refuse'];

// What the caller of a write was told.
const RAN = 1;
const DID_NOT_RUN = 2;
const MAY_HAVE_RUN = 3;

async function write(ledger, n, call, ifResolved = RAN) {
  ledger.set(n, MAY_HAVE_RUN);
  try {
    await call(String(n));
    ledger.set(n, ifResolved);
  } catch (error) {
    if (error.mayHaveRun === false) ledger.set(n, DID_NOT_RUN);
    throw error;
  }
}

/** Every answer depends on `n`, so one that reaches the wrong caller is seen. */
async function makeCall(service, lab, ledger, n) {
  const bump = (client) => write(ledger, n, async (key) => assert.equal(await client.bump(key), 1));
  const kind = n % 101;
  if (n % 5003 === 0) {
    const bytes = Buffer.alloc(300_000, `${n} `);
    assert.ok((await lab.mirror({ bytes })).bytes.equals(bytes));
  } else if (kind === 0) {
    const refusal = await lab
      .refuse(n)
      .catch((error) => (error instanceof types.Refusal ? error : Promise.reject(error)));
    assert.equal(refusal?.code, n);
  } else if (kind === 1) await service.use(Lab, bump, { timeoutMs: 250 });
  else if (kind === 2) {
    const control = new AbortController();
    const { signal } = control;
    setTimeout(() => control.abort(), 20);
    await bump(service.client(Lab, { signal })).catch((error) => error === signal.reason || Promise.reject(error));
  } else if (kind < 6) await write(ledger, n, (key) => lab.note(key), MAY_HAVE_RUN);
  else if (kind < 45) await bump(lab);
  else if (kind < 75) assert.equal(await lab.add(n, 1), n + 1);
  else assert.equal(await lab.echo(`東京 ${n}`), `東京 ${n}`);
}

function checkJournal(journal, ledger) {
  const runs = new Ledger();
  // No regular expression here: V8 keeps its last subject, which would look like a leak.
  for (const n of readFileSync(journal, 'utf8').split('\n').slice(0, -1).map(Number)) runs.set(n, runs.get(n) + 1);
  assert.ok(runs.length > 0, 'no write reached a server');
  for (let n = 0; n < ledger.length; n++) {
    const [told, ran] = [ledger.get(n), runs.get(n)];
    if (ran > 1) assert.fail(`call ${n} ran ${ran} times`);
    if (told === RAN && ran === 0) assert.fail(`call ${n} was acknowledged, but never ran`);
    if (told === DID_NOT_RUN && ran > 0) assert.fail(`call ${n} ran, though its error said that it had not`);
  }
}

export async function open({ callTimeoutMs }) {
  const folder = mkdtempSync(join(tmpdir(), 'millpond-soak-'));
  const journal = join(folder, 'journal');
  const servers = await Promise.all(SETUPS.flatMap(({ wire }) => [1, 2].map(() => startServer({ ...wire, journal }))));
  const proxies = await Promise.all(servers.map(({ port }) => startProxy(port)));
  const services = await Promise.all(
    SETUPS.map(({ wire, concurrency }, i) => {
      const nodes = proxies.slice(i * 2, i * 2 + 2).map(({ address }) => address);
      return connectThrift({ nodes, ...wire, callTimeoutMs, idempotent: IDEMPOTENT, pool: { concurrency } });
    }),
  );
  const labs = services.map((service) => service.client(Lab));
  const total = (key) => services.reduce((sum, service) => sum + service.stats()[key], 0);
  const ledger = new Ledger();
  return {
    proxies,
    servers,
    canSicken: true,
    client: {
      stats: () => ({ waiting: total('waiting'), leases: total('leases'), queuedBytes: total('queuedBytes') }),
      close: (options) => Promise.all(services.map((service) => service.close(options))),
    },
    call: (n) => makeCall(services[n % 2], labs[n % 2], ledger, n),
    verify: () => checkJournal(journal, ledger),
    async stop() {
      await Promise.all([...proxies.map((proxy) => proxy.close()), ...servers.map((server) => server.kill())]);
      rmSync(folder, { recursive: true });
    },
  };
}
