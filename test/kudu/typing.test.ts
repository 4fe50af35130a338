import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { examplesIn } from '../support/docs.js';
import { complaintsOf, newProject } from '../support/type-check.js';

const USES = `
import { connectKudu, type Kudu } from 'millpond/kudu';

interface Metric { host: string; time: Date; count: bigint; value: number | null; bytes: Buffer }
interface Tables { metrics: Metric }
const kudu: Kudu<Tables> = await connectKudu<Tables>({ masters: ['a'], pool: { max: 2 } });

export const one: Metric | undefined = await kudu.get('metrics', { host: 'a', time: new Date() });
export const all: Metric[] = await kudu.search('metrics', { value: null, count: { in: [1, 2n, '3'] } }, { limit: 1 });
await kudu.upsert('metrics', [{ host: 'a', time: '2030-01-01T00:00Z', count: 1, bytes: new Uint8Array(1) }]);
await kudu.delete('metrics', all);
export const many: (Metric | undefined)[] = await kudu.getMany('metrics', all, { priority: 'low' });
export const count: number = await kudu.count('metrics', { value: { gt: 1 } });
await kudu.search('metrics', {}, { after: all.at(-1), limit: 10, snapshot: new Date() });
const description = await kudu.describeTable('metrics');
await kudu.createTable('copy', description);
await kudu.alterTable('copy', { addColumns: { n: { type: 'int8', encoding: 'rle' } }, dropRanges: description.range?.bounds });
// @ts-expect-error
await kudu.search('metrics', {}, { after: { hots: 'a' } });
for await (const page of kudu.scan('metrics', { where: { value: { not: null } }, columns: ['host'] }).pages()) {
  page[0]?.host.length;
  // @ts-expect-error
  page[0]?.value;
}
// @ts-expect-error
await kudu.get('metrcs', 'a');
// @ts-expect-error
await kudu.upsert('metrics', { hots: 'a' });
// @ts-expect-error
await kudu.upsert('metrics', { host: 1 });
// @ts-expect-error
await kudu.update('metrics', { host: null });
// @ts-expect-error
await kudu.search('metrics', { hots: 'a' });
// @ts-expect-error
await kudu.search('metrics', { value: { gte: 'a' } });
// @ts-expect-error
kudu.scan('metrics', { columns: ['hots'] });
// @ts-expect-error
await kudu.createTable('a', { columns: { id: 'int' } });

const loose = await connectKudu({ masters: 'a' });
await loose.upsert('anything', all);
export const rows: Record<string, unknown>[] = await loose.search('anything', { a: { gt: 1 } }, { columns: ['a'] });
export const stub: Pick<Kudu<Tables>, 'listTables'> = { listTables: async () => [] };
`;

it('types names, rows and where by the type parameter', async () => {
  const project = newProject();
  writeFileSync(join(project, 'uses.mts'), USES);
  writeFileSync(join(project, 'page.mts'), examplesIn('docs/kudu.md', 'ts')[0]);
  expect(await complaintsOf(project, ['uses.mts', 'page.mts'], { noUncheckedIndexedAccess: false })).toBe('');
});
