import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { examplesIn } from '../support/docs.js';
import { complaintsOf, newProject } from '../support/type-check.js';

const USES = `
import { Readable } from 'node:stream';
import type { GridDB } from 'millpond/griddb';
import type { Day, Decimal, Int64Text, Keyed, Kudu } from 'millpond/kudu';

interface Sale { day: Day; id: bigint; price: Decimal | null; units: number; serial: Int64Text; note: string }
interface Item { name: string; sizes: number[]; ids: bigint[]; times: Date[] }
declare const kudu: Kudu<{ sales: Keyed<Sale, 'day' | 'id'> }>;
declare const grid: GridDB<{ items: Keyed<Item, 'name'> }>;
declare const text: string;
const key = { day: '2030-01-01', id: 1 };

await kudu.upsert('sales', { day: new Date(), id: text, price: 1.5, units: 1n, serial: 1n });
await kudu.upsert('sales', [{ day: text, id: 1n, price: text, serial: 1 }, { ...key, price: 1n }, { ...key, price: null }]);
export const all: Sale[] = await kudu.search('sales', { price: { gt: 1.5 }, day: { in: [new Date()] } });
export const one: Sale | undefined = await kudu.get('sales', key);
export const price: string | null | undefined = one?.price;
await kudu.insert('sales', new Set(all), { ignore: true });
await kudu.insert('sales', kudu.scan('sales'));
await kudu.delete('sales', Readable.from(all));
// @ts-expect-error
await kudu.get('sales', { id: 1 });
// @ts-expect-error
await kudu.get('sales', 1);
// @ts-expect-error
await kudu.getMany('sales', [{ id: 1 }]);
// @ts-expect-error
await kudu.delete('sales', [{ day: '2030-01-01' }]);
// @ts-expect-error
await kudu.upsert('sales', { id: 1, units: 1 });
// @ts-expect-error
await kudu.upsert('sales', { ...key, note: 1 });
// @ts-expect-error
await kudu.upsert('sales', new Set([{ ...key, price: true }]));

await grid.put('items', { name: 'a', sizes: new Float64Array(1), ids: new BigInt64Array(1), times: [text] });
await grid.put('items', grid.query('items', 'select *'));
await grid.putMany({ items: new Set([{ name: 'a', ids: [1, 2n] }]) });
export const existed: boolean | undefined = await grid.remove('items', 'a');
await grid.remove('items', new Set(['a']));
await grid.transaction('items', (tx) => tx.put(Readable.from([])));
// @ts-expect-error
await grid.get('items', 1);
// @ts-expect-error
await grid.put('items', { sizes: [] });
// @ts-expect-error
await grid.put('items', { name: 'a' }, { ignore: true });
`;

it('takes every input that the docs list, and no half of a key', async () => {
  const project = newProject();
  writeFileSync(join(project, 'uses.mts'), USES);
  writeFileSync(join(project, 'page.mts'), examplesIn('docs/writes.md', 'ts')[0]);
  expect(await complaintsOf(project, ['uses.mts', 'page.mts'], { noUncheckedIndexedAccess: false })).toBe('');
});
