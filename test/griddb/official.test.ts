// Against GridDB's own Java client, since its Node addon has neither arrays nor the finer timestamps.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { PreciseDate } from 'millpond/griddb';
import { expect } from 'vitest';
import { failureOf } from '../support/common.js';
import { griddbTests } from './harness.js';
import { EDGE_ROWS, EVERY_TYPE, ITEMS, item, items } from './samples.js';
import { LOGIN, missing } from './server.js';

const JAR = process.env.GRIDDB_JAVA_CLIENT;
const reason = missing ?? (JAR ? undefined : "GRIDDB_JAVA_CLIENT does not name the jar of GridDB's Java client");
const { real } = griddbTests('official');
const withJava = (title, test) => real(title, test, reason);

async function official({ port }, commands) {
  const source = fileURLToPath(new URL('Official.java', import.meta.url));
  const running = promisify(execFile)('java', ['-cp', JAR, source, port, ...Object.values(LOGIN)]);
  running.child.stdin.end(commands.map((fields) => `${fields.join('\t')}\n`).join(''));
  return (await running).stdout.split('\n').slice(0, -1);
}

function show(value, column) {
  if (Array.isArray(value)) return `[${value.map((one) => show(one, column)).join(',')}]`;
  if (value instanceof Date) return String(new PreciseDate(value).epochNanoseconds);
  if (typeof value === 'string' || value instanceof Uint8Array) return `x${Buffer.from(value).toString('hex')}`;
  const isFloat = value !== null && /^(float|double)/.test(column);
  return String(isFloat ? new BigInt64Array(Float64Array.of(value).buffer)[0] : value);
}
const lineOf = (row) =>
  Object.entries(row)
    .map(([column, value]) => show(value, column))
    .join('\t');

withJava('exchanges rows of every type, both ways', async ({ grid, server }) => {
  await grid.createContainer('ours', { columns: EVERY_TYPE });
  await grid.put('ours', EDGE_ROWS);
  const puts = EDGE_ROWS.map((row) => ['put', 'theirs', lineOf(row)]);
  expect(await official(server, [['read', 'ours'], ['copy', 'theirs', 'ours'], ...puts])).toEqual(
    EDGE_ROWS.map(lineOf),
  );
  expect(await grid.search('theirs', {})).toStrictEqual(EDGE_ROWS);
  expect(await grid.describeContainer('theirs')).toEqual({ ...(await grid.describeContainer('ours')), name: 'theirs' });
});

withJava('agrees on where containers are, and on composite keys', async ({ grid, server }) => {
  const names = ['MixedCase', 'a.b-c/d=e_f', 'n@19', 'n@4611686018427387903', 't@Site_1', 'Long'.repeat(50)];
  for (const name of names) {
    await grid.createContainer(name, { ...ITEMS, primaryKey: ['id', 'text'] });
    await grid.put(name, item(1));
  }
  const commands = names.flatMap((name) => [
    ['read', name],
    ['copy', `J${name}`, name],
    ['put', `J${name}`, lineOf(item(2))],
  ]);
  expect(await official(server, commands)).toEqual(names.map(() => lineOf(item(1))));
  for (const name of names) expect(await grid.get(`J${name}`, item(2))).toEqual(item(2));
  expect(await grid.listContainers()).toEqual(expect.arrayContaining(names.map((name) => `J${name}`)));
});

withJava('works with an index, and as ordinary users of other databases', async ({ grid, connect, server }) => {
  await grid.createContainer('indexed', ITEMS);
  await grid.put('indexed', items(3));
  await official(server, [
    ['index', 'indexed', 'text'],
    ['database', 'plant', 'operator', 'pässword', 'ALL'],
    ['database', 'archive', 'visitor', 'password', 'READ'],
  ]);
  expect(await grid.search('indexed', { text: item(1).text })).toEqual([item(1)]);
  const operator = await connect({ database: 'plant', username: 'operator', password: 'pässword' });
  await operator.createContainer('Indexed', ITEMS);
  await operator.transaction('indexed', (tx) => tx.put(item(7)));
  expect([await operator.listContainers(), await operator.search('indexed', {})]).toEqual([['Indexed'], [item(7)]]);

  await (await connect({ database: 'archive' })).createContainer('old', ITEMS);
  const visitor = await connect({ database: 'archive', username: 'visitor', password: 'password' });
  expect(await visitor.search('old', {})).toEqual([]);
  const before = visitor.stats().borrows;
  expect(await failureOf(visitor.put('old', items(500)))).toMatchObject({ code: 'SERVER_ERROR', mayHaveRun: false });
  // The refusal is not about any one row, so the rows are not tried one by one.
  expect(visitor.stats().borrows - before).toBeLessThan(5);
});
