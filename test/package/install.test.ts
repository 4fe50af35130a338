// What a user gets: the package installed outside the checkout, making a pooled Thrift call.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { examplesIn } from '../support/docs.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT } from '../support/script.js';
import { startServer } from '../thrift/servers.js';

const offline = process.env.MILLPOND_TEST_ALL ? undefined : 'installs from the registry; set MILLPOND_TEST_ALL=1';
const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout.trim();

const CALL = `
  connectThrift({ nodes: process.argv[2] }).then(async (service) => {
    console.log(await service.client(Lab).add(1, 2), typeof createPool);
    await service.close();
  });`;
const PROGRAMS = {
  'main.mjs': `import { createPool } from 'millpond'; import { connectThrift } from 'millpond/thrift'; import Lab from './gen-nodejs/Lab.js';`,
  'main.cjs': `const { createPool } = require('millpond'), { connectThrift } = require('millpond/thrift'), Lab = require('./gen-nodejs/Lab.js');`,
};

const USERS_TEST = `
  test('adds', async () => {
    const services = await openServices({ services: { lab: { type: 'thrift', nodes: 'ADDRESS' } }, monitor: { type: 'http', port: 0 } });
    expect(await (await fetch(services.monitoring.url)).text()).toContain('<title>');
    expect(await services.thrift('lab').client(Lab).add(1, 2)).toBe(3);
    await services.close();
  });`;
const IMPORTS = `import { openServices } from 'millpond/services'; import Lab from './gen-nodejs/Lab.js';`;
const REQUIRES = `const { openServices } = require('millpond/services'), Lab = require('./gen-nodejs/Lab.js');`;

describeNeeding('the installed package', offline, () => {
  let [scratch, server] = [];
  beforeAll(async () => {
    scratch = mkdtempSync(join(tmpdir(), 'millpond-install-'));
    server = await startServer();
    // A clone, because packing rebuilds `dist` while other tests use it.
    await run(scratch, 'git', 'clone', '--quiet', ROOT, 'clone');
  });
  afterAll(async () => {
    await server.kill();
    rmSync(scratch, { recursive: true });
  });

  const packed = () =>
    join(
      scratch,
      readdirSync(scratch).find((name) => name.endsWith('.tgz')),
    );

  async function tarball() {
    await run(join(scratch, 'clone'), 'npm', 'ci', '--include=dev');
    await run(join(scratch, 'clone'), 'npm', 'pack', '--pack-destination', scratch);
    return packed();
  }

  it.each([
    ['tarball', tarball],
    ['git', () => `git+file://${join(scratch, 'clone')}`],
  ])('works by import and by require, from a %s install', { timeout: 300_000 }, async (kind, source) => {
    const app = join(scratch, kind);
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{}');
    cpSync(join(ROOT, 'test/thrift/gen-nodejs'), join(app, 'gen-nodejs'), { recursive: true });
    await run(app, 'npm', 'install', await source(), 'thrift');
    for (const [file, imports] of Object.entries(PROGRAMS)) {
      writeFileSync(join(app, file), imports + CALL);
      expect(await run(app, 'node', file, server.address)).toBe('3 function');
    }
    expect(await run(app, 'npx', 'millpond', '--version')).toMatch(/\d+\.\d+\.\d+/);
  });

  it('installs and runs on the newest LTS of Node, with no other package', { timeout: 300_000 }, async () => {
    const app = join(scratch, 'newest');
    const env = { ...process.env, PATH: `${join(ROOT, '.cache/node-26/bin')}:${process.env.PATH}` };
    const runNewest = async (command, ...args) =>
      (await promisify(execFile)(command, args, { cwd: app, env })).stdout.trim();
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{ "type": "module" }');
    await runNewest('npm', 'install', packed());
    await runNewest('npx', 'millpond', 'generate', join(ROOT, 'test/thrift/idl/lab.thrift'), '--out', 'lab.js');
    const imports = `import { createPool } from 'millpond'; import { connectThrift } from 'millpond/thrift'; import { Lab } from './lab.js';`;
    writeFileSync(join(app, 'main.js'), `${imports} console.log(parseInt(process.versions.node)); ${CALL}`);
    expect(await runNewest('node', 'main.js', server.address)).toBe('26\n3 function');
    expect(readdirSync(join(app, 'node_modules/millpond'))).toEqual(expect.arrayContaining(['docs', 'ops']));
  });

  it('is tested under vitest, and under Jest with the settings in the docs', { timeout: 300_000 }, async () => {
    const app = join(scratch, 'tarball');
    const [forRequire, forImport] = examplesIn('docs/migrating.md', 'json');
    const jest = ['node_modules/jest/bin/jest.js', '--json'];
    await run(app, 'npm', 'install', 'vitest@4', 'jest@30', '@babel/preset-env@7');
    for (const [file, imports, config, args] of [
      ['require.test.js', REQUIRES, forRequire, jest],
      ['import.test.mjs', IMPORTS, forImport, ['--experimental-vm-modules', ...jest]],
      ['vitest.test.mjs', IMPORTS, '{}', ['node_modules/vitest/vitest.mjs', 'run', '--globals', '--reporter=json']],
    ] as const) {
      writeFileSync(join(app, file), imports + USERS_TEST.replace('ADDRESS', server.address));
      writeFileSync(join(app, 'jest.config.json'), config);
      expect(JSON.parse(await run(app, 'node', ...args, file))).toMatchObject({ success: true, numPassedTests: 1 });
    }
  });
});
