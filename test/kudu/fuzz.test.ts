import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeNeeding } from '../support/needs.js';
import { useCluster } from './rig.js';
import { missing } from './servers.js';
import { ALL_TYPES, definitionsOf, rowOf } from './values.js';

const ROUNDS = process.env.KUDU_FUZZ_ROUNDS ?? '60000';

describeNeeding('damaged replies from Kudu', missing, () => {
  const rig = useCluster();

  it('each end in a value or a coded error, in bounded time and memory', { timeout: 200_000 }, async () => {
    const hash = (buckets) => [{ columns: ['id'], buckets }];
    await rig.kudu.createTable('fuzzed', {
      columns: { id: 'int32', ...definitionsOf(ALL_TYPES), since: { type: 'date', default: '2030-01-01' } },
      hash: hash(2),
      range: { columns: ['id'], bounds: [{ upper: 1000, hash: hash(3) }, { lower: 1000 }] },
    });
    const record = fc.record(Object.fromEntries(Object.entries(ALL_TYPES).map(([name, { values }]) => [name, values])));
    await rig.kudu.insert(
      'fuzzed',
      fc.sample(record, { seed: 1, numRuns: 60 }).map((cells, id) => ({ id, ...rowOf(cells) })),
    );
    const args = [
      '--max-old-space-size=64',
      fileURLToPath(new URL('fuzz.js', import.meta.url)),
      rig.cluster.addresses,
      ROUNDS,
    ];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 180_000 });
    const { counts, peakMegabytes } = JSON.parse(stdout);
    expect(Object.keys(counts)).toHaveLength(7);
    for (const { values, errors } of Object.values(counts)) expect(Math.min(values, errors)).toBeGreaterThan(0);
    expect(peakMegabytes).toBeLessThan(250);
  });
});
