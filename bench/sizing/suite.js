// `autoSize` with `max` 200 against fixed sizes: the controller on simulated servers, with other seeds than the tests use,
// then a whole pool of `pg` clients on a real PostgreSQL, where 300 callers update five rows in short transactions.
import pg from 'pg';
import { AutoSize } from '../../build/pool/auto-size.js';
import { missing, startPostgres } from '../../test/support/postgres.js';
import { servers, shareOfBest } from '../../test/support/simulated-server.js';
import { figure, median, node, printHeader, printRow, race, rateOf, selected } from '../harness.js';

const FIXED = [2, 4, 8, 16, 32, 90];
const percent = (share) => `${Math.round(share * 100)} %`;

function simulated() {
  const runs = [10_000, 20_000, 30_000].flatMap((seed) => [...servers(seed)]);
  const shares = runs.flatMap((server) => shareOfBest(new AutoSize(0, 200), server));
  const met = shares.filter((share) => share >= 0.9).length;
  return `${met} of ${shares.length} reach it; median ${percent(median(shares))}, worst ${percent(Math.min(...shares))}`;
}

async function postgres() {
  if (missing) return `skipped: ${missing}`;
  const server = await startPostgres();
  try {
    const client = new pg.Client(server.url);
    await client.connect();
    await client.query(
      'create table counters as select generate_series(0, 4) as id, 0 as n; alter table counters add primary key (id)',
    );
    await client.end();
    const contenders = ['auto', ...FIXED].map((size) => [
      size,
      node(new URL('contender.js', import.meta.url), server.url, size),
    ]);
    const { auto, ...fixed } = await race(Object.fromEntries(contenders), { callers: 300 }, { roundMs: 1500 });
    const best = FIXED.toSorted((a, b) => rateOf(fixed[b]) - rateOf(fixed[a]))[0];
    const against = (size) => `${percent(rateOf(auto) / rateOf(fixed[size]))} of a fixed ${size}`;
    return `${figure(rateOf(auto))} a second at a limit of ${median(auto.map(({ limit }) => limit))}: ${against(best)} (the best), ${against(90)}`;
  } finally {
    server.stop();
  }
}

export default async function suite() {
  printHeader(['Case', 'Measured', 'Goal']);
  for (const [title, run, goal] of [
    [
      'Simulated servers whose best size is 2 to 150, before and after a change',
      simulated,
      '90 % of the best fixed size within 10 s',
    ],
    ['PostgreSQL with contended updates', postgres, '90 % of the best fixed size, and ahead of a fixed 90'],
  ]) {
    if (selected(title)) printRow(title, await run(), goal);
  }
}
