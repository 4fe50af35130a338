import { expect, it } from 'vitest';
import { times } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { runScript } from '../support/script.js';
import { hashed, useCluster } from './rig.js';
import { missing } from './servers.js';

describeNeeding('a Kudu client in a process with limits', missing, () => {
  const rig = useCluster();
  const ROWS = times(100, (id) => ({ id, text: id % 2 ? null : `${id}é` }));

  async function run(flags, source, options = {}) {
    const table = await rig.table(hashed(4), ROWS);
    const start = `const kudu = await (await import('millpond/kudu')).connectKudu(${JSON.stringify({ masters: rig.cluster.addresses, callTimeoutMs: 150_000, ...options })});
      const table = '${table}';`;
    return JSON.parse(
      await runScript(`${start}${source}; await kudu.close({ timeoutMs: 0 });`, { flags, timeout: 170_000 }),
    );
  }

  it('serves a burst of 200,000 gets', { timeout: 180_000 }, async () => {
    const source = `const rows = await Promise.all(Array.from({ length: 200_000 }, (_, at) => kudu.get(table, at % 100)));
      console.log(rows.filter(({ id }, at) => id === at % 100).length)`;
    expect(await run(['--max-old-space-size=512'], source)).toBe(200_000);
  });

  it.each([
    ['get(table, 1)', ''],
    ['get(table, 1)', 'await kudu.get(table, 1);'],
    ['search(table, { id: { gt: 1 } })', 'await kudu.get(table, 1);'],
    ['count(table, {})', 'await kudu.get(table, 1);'],
    ['getMany(table, [1, 2, 3])', 'await kudu.get(table, 1);'],
  ])(
    'counts a flood of %s at about its size, and refuses it at maxQueuedBytes %s',
    { timeout: 180_000 },
    async (call, before) => {
      const source = `${before}
      const heap = () => (gc(), process.memoryUsage().heapUsed);
      const [empty, codes] = [heap(), new Set()];
      const note = ({ code }) => codes.add(code);
      while (codes.size === 0) {
        for (let count = 0; count < 100; count++) kudu.${call}.catch(note);
        await null;
      }
      console.log(JSON.stringify({ codes: [...codes], ratio: (heap() - empty) / kudu.stats().queuedBytes }));
      process.exit(0)`;
      const { codes, ratio } = await run(['--max-old-space-size=128', '--expose-gc'], source, {
        maxQueuedBytes: 48 << 20,
      });
      expect(codes).toEqual(['QUEUE_FULL']);
      expect(ratio).toBeLessThan(1.4);
    },
  );

  it('reads and writes without code generation', async () => {
    const source = `await kudu.upsert(table, { id: 0, text: '0é' });
      console.log(JSON.stringify([await kudu.search(table, {}, { limit: 100 }), await kudu.get(table, 1)]))`;
    expect(await run(['--disallow-code-generation-from-strings'], source)).toEqual([ROWS, ROWS[1]]);
  });
});
