import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { examplesIn, runExamples } from '../support/docs.js';
import { describeNeeding } from '../support/needs.js';
import { missing, startPostgres } from '../support/postgres.js';
import { startServer } from '../thrift/servers.js';

const [withPostgres, fromFile] = examplesIn('README.md');

describeNeeding("the README's pool of pg clients", missing, () => {
  it('serves 50 callers before and after a restart of the server, with no failure', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const after = `
      const sums = () => Promise.all(Array.from({ length: 50 }, () => pool.use((client) => client.query('select 1 + 2 as sum'))));
      await sums();
      const { execFileSync } = await import('node:child_process');
      execFileSync(...${JSON.stringify(server.restartCommand)});
      await new Promise((resolve) => setTimeout(resolve, 50));
      console.log((await sums()).filter(({ rows }) => rows[0].sum === 3).length, pool.stats().invalid > 0);
      await pool.close();`;
    expect(await runExamples(withPostgres, { after, env: { DATABASE_URL: server.url } })).toBe(
      '[ { sum: 3 } ]\n50 true',
    );
  });
});

it("runs the README's service from a file", async () => {
  const server = await startServer();
  const folder = mkdtempSync(join(tmpdir(), 'millpond-readme-'));
  onTestFinished(() => server.kill().then(() => rmSync(folder, { recursive: true })));
  const file = join(folder, 'millpond.yaml');
  writeFileSync(file, examplesIn('README.md', 'yaml')[0].replace('127.0.0.1:9090', server.address));
  const replace = {
    'calculator.thrift': 'examples/demo/calculator.thrift',
    'millpond.yaml': file,
  };
  expect(await runExamples(fromFile, { replace })).toBe('3');
});
