import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { KUDU_OPTIONS } from '../../src/kudu/options.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT } from '../support/script.js';
import { missing, startCluster } from './servers.js';

describeNeeding('the Kudu page', missing, () => {
  it('has examples that run', async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const replace = { '127.0.0.1:7051': cluster.addresses, 'await kudu.close();': '' };
    const printed = await runExamples(examplesIn('docs/kudu.md'), { replace, after: 'await kudu.close();' });
    expect(printed.split('\n')).toEqual(['C', "{ host: 'a' }", '0.75', '8', 'a,b', '3', '2']);
  });
});

it('describes every option', () => {
  const page = readFileSync(join(ROOT, 'docs/kudu.md'), 'utf8');
  expect(Object.keys(KUDU_OPTIONS).filter((key) => !page.includes(`| \`${key}\``))).toEqual([]);
});
