// One program that uses a config, an interface file, Thrift, Kudu and the monitors, run in each way that the docs promise.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { missing, startCluster } from '../kudu/servers.js';
import { scratchFolder } from '../support/common.js';
import { examplesIn } from '../support/docs.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT } from '../support/script.js';
import { startServer } from '../thrift/servers.js';

const run = async (command, ...args) => (await promisify(execFile)(command, args, { timeout: 25_000 })).stdout.trim();

describeNeeding('an application', missing, () => {
  let [server, cluster] = [];
  beforeAll(async () => ([server, cluster] = await Promise.all([startServer(), startCluster()])));
  afterAll(() => Promise.all([server.kill(), cluster.stop()]));

  const ANSWER = '3 1000000 one 200';

  function program(table) {
    const config = {
      services: { lab: { type: 'thrift', nodes: server.address }, store: { type: 'kudu', masters: cluster.addresses } },
      monitor: [{ type: 'http', port: 0 }],
    };
    const folder = scratchFolder();
    const [file, yaml] = [join(folder, 'main.mjs'), join(folder, 'millpond.yaml')];
    writeFileSync(yaml, JSON.stringify(config));
    writeFileSync(
      file,
      `import { openServices } from '${ROOT}dist/services/index.js';
      import { loadThrift } from '${ROOT}dist/thrift/index.js';
      void (async () => {
        const services = await openServices('${yaml}', { logger: { info() {}, warn() {}, error() {} } });
        const { Lab } = await loadThrift('${ROOT}test/thrift/idl/lab.thrift');
        const [lab, store] = [services.thrift('lab').client(Lab), services.kudu('store')];
        await store.createTable('${table}', { columns: { id: 'int32', text: 'string' } });
        await store.insert('${table}', { id: 1, text: 'one' });
        const { status } = await fetch(services.monitoring.url);
        console.log(await lab.add(1, 2), (await lab.getBlob(1e6)).length, (await store.get('${table}', 1)).text, String(status));
        await services.close();
      })();`,
    );
    return file;
  }

  it('runs where code generation is forbidden', async () => {
    expect(await run(process.execPath, '--disallow-code-generation-from-strings', program('plain'))).toBe(ANSWER);
  });

  it.each([
    ['esm', 'mjs'],
    ['cjs', 'cjs'],
  ])('runs as a one-file %s bundle', async (format, extension) => {
    const entry = program(format);
    const outfile = entry.replace('main.mjs', `bundle.${extension}`);
    const settings = JSON.parse(examplesIn('docs/runtimes.md', 'json')[0]);
    await build({ ...settings, ...(format === 'cjs' && { format, banner: {} }), entryPoints: [entry], outfile });
    expect(await run(process.execPath, outfile)).toBe(ANSWER);
  });

  describeNeeding('on Bun', process.env.BUN ? undefined : 'needs BUN, the path of Bun', () => {
    it('runs', async () => expect(await run(process.env.BUN, program('bun'))).toBe(ANSWER));
  });
});
