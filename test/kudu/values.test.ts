import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { seeded } from '../support/random.js';
import { runScript } from '../support/script.js';
import { compileJava, missingJava } from './java.js';
import { byId, useCluster } from './rig.js';
import { missing } from './servers.js';
import { ALL_TYPES, definitionsOf, randomWhere, rowOf } from './values.js';

const NAMES = Object.keys(ALL_TYPES);
const EVERY_TYPE = { columns: { id: 'int32', ...definitionsOf(ALL_TYPES) } };
const RECORDS = times(200, (id) => ({ id: { value: id, raw: id } }));
for (const [seed, name] of NAMES.entries()) {
  const cells = fc.sample(fc.option(ALL_TYPES[name].values, { freq: 10 }), { seed, numRuns: RECORDS.length });
  for (const [id, cell] of cells.entries()) RECORDS[id][name] = cell;
}
for (const [id, value] of [NaN, 0, -0, Infinity, -Infinity, 0.5].entries()) {
  RECORDS[id].float = RECORDS[id].double = { value, raw: value };
}
const ROWS = RECORDS.map(rowOf);

describeNeeding("rows of every type and Kudu's Java client", missingJava, () => {
  const rig = useCluster();
  const show = (raw) => (Buffer.isBuffer(raw) ? raw.toString('hex') : Object.is(raw, -0) ? '-0' : String(raw));
  const stored = RECORDS.map((record) => Object.values(record).map((cell) => show(cell?.raw ?? null)));
  let printed;
  beforeAll(async () => {
    const { root, addresses } = rig.cluster;
    writeFileSync(join(root, 'rows'), stored.join('\n'));
    const [java, ...flags] = await compileJava(new URL('Twin.java', import.meta.url), 'Twin', root);
    const args = [addresses, await rig.table(EVERY_TYPE, ROWS), 'theirs', join(root, 'rows')];
    ({ stdout: printed } = await promisify(execFile)(java, [...flags, ...args], {
      env: { ...process.env, TZ: 'UTC' },
    }));
  });

  it('it reads what we wrote', () => {
    const respell = (cell, at) => (at < NAMES.length - 1 || cell === 'null' ? cell : show(Number(cell)));
    const lines = printed.trim().split('\n');
    expect(lines.map((line) => line.split(',').map(respell))).toEqual(stored);
  });

  it('we read what it wrote', async () => {
    expect(byId(await rig.kudu.search('theirs', {}))).toStrictEqual(ROWS);
    expect(await Promise.all(ROWS.map(({ id }) => rig.kudu.get('theirs', id)))).toStrictEqual(ROWS);
  });

  it('we use its table whose key is not unique', async () => {
    const { kudu } = rig;
    await kudu.insert('numbered', [
      { id: 1, text: 'a' },
      { id: 1, text: 'b' },
    ]);
    const [first, second] = await kudu.search('numbered', { id: 1 });
    await kudu.delete('numbered', first);
    await kudu.update('numbered', { ...second, text: 'c' });
    expect(await kudu.get('numbered', second)).toEqual({ id: 1, auto_incrementing_id: 2n, text: 'c' });
    const wrong = [kudu.insert('numbered', second), kudu.upsert('numbered', { id: 1 })];
    const negative = kudu.upsert('numbered', { id: 1, auto_incrementing_id: -1 }).catch(({ code }) => code);
    await Promise.all([...wrong.map(failureOf), kudu.insert('numbered', { id: 1 })]);
    expect(await negative).toBe('INVALID_VALUE');
    expect(await kudu.search('numbered', {})).toHaveLength(2);
  });
});

describeNeeding("Kudu's values", missing, () => {
  const rig = useCluster();

  it('are compared as their type orders them', async () => {
    const table = await rig.table(EVERY_TYPE, ROWS);
    const random = seeded(1);
    for (const name of NAMES) {
      for (let round = 0; round < 40; round++) {
        const { where, matches } = randomWhere(random, [name], round % 2 ? RECORDS : RECORDS.slice(0, 8));
        const found = await rig.kudu.search(table, { ...where, id: { lt: round % 2 ? 999 : 8 } }, { columns: ['id'] });
        expect({ where, found }).toEqual({ where, found: matches.map(({ id }) => ({ id: id.value })) });
      }
    }
  });

  it.each([
    [{ type: 'int8' }, -128, 127],
    [{ type: 'int64' }, -(2n ** 63n), 2n ** 63n - 1n],
    [{ type: 'bool' }, false, true],
    [{ type: 'float' }, -Infinity, Infinity],
    [{ type: 'date' }, '0001-01-01', '9999-12-31'],
    [{ type: 'decimal', precision: 3, scale: 1 }, '-99.9', '99.9'],
    [{ type: 'varchar', length: 1 }, '', '\u{10ffff}'],
  ])('are found at the ends of %o', async (definition, least, most) => {
    const rows = [least, most, null].map((value, id) => ({ id, value }));
    const table = await rig.table({ columns: { id: 'int32', value: definition } }, rows);
    const ids = async (value) => (await rig.kudu.search(table, { value })).map(({ id }) => id);
    const tests = [
      { gte: least },
      { lte: most },
      { gt: least },
      { lt: most },
      { lt: least },
      { gt: most },
      { gte: most },
    ];
    expect(await Promise.all(tests.map(ids))).toEqual([[0, 1], [0, 1], [1], [0], [], [], [1]]);
  });

  it('have defaults of every type', async () => {
    const defaults = rowOf(Object.fromEntries(NAMES.map((name) => [name, RECORDS.findLast((one) => one[name])[name]])));
    const columns = NAMES.map((name) => [name, { ...ALL_TYPES[name].definition, default: defaults[name] }]);
    const table = await rig.table({ columns: { id: 'int32', ...Object.fromEntries(columns) } }, [{ id: 1 }]);
    expect(await rig.kudu.get(table, 1)).toStrictEqual({ id: 1, ...defaults });
    expect((await rig.kudu.describeTable(table)).columns).toMatchObject(Object.fromEntries(columns));
  });

  it('keep columns with awkward names apart from the row object', async () => {
    const names = ['id', '__proto__', 'constructor', '"});throw 1//', '7', 'größe'];
    const row = Object.fromEntries(names.map((name, index) => [name, index]));
    const columns = Object.fromEntries(names.map((name) => [name, 'int8']));
    const table = await rig.table({ columns, primaryKey: ['id'] }, [row]);
    expect(Object.entries(await rig.kudu.get(table, 0))).toEqual(Object.entries(row));
  });

  it('are the same instants under any TZ, and go into JSON whole', async () => {
    const table = await rig.table({ columns: { id: 'int64', time: 'timestamp', day: 'date' } });
    const source = (id) => `
      const { connectKudu } = await import('millpond/kudu');
      const kudu = await connectKudu({ masters: '${rig.cluster.addresses}', int64: 'string' });
      await kudu.insert('${table}', { id: '${id}', time: '2030-01-01T08:00:00.000001+08:00', day: '2030-01-01' });
      console.log(JSON.stringify(await kudu.search('${table}', {})));`;
    const ids = ['-9223372036854775808', '9223372036854775807'];
    await runScript(source(ids[0]), { env: { TZ: 'Asia/Shanghai' } });
    const rows = JSON.parse(await runScript(source(ids[1]), { env: { TZ: 'America/Los_Angeles' } }));
    expect(rows).toEqual(ids.map((id) => ({ id, time: '2030-01-01T00:00:00.000001Z', day: '2030-01-01' })));
    expect(await rig.alter('scan', table)).toContain('2030-01-01T00:00:00.000001Z');
  });
});
