import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { scratchFolder } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT, runScript } from '../support/script.js';
import { missing, startServer } from './servers.js';
import { COMPILERS, generate, here } from './toolchain.js';
import { complaintsOf, newProject } from '../support/type-check.js';

let server;
beforeAll(async () => (server = await startServer({ name: 'lab' })));
afterAll(() => server.kill());

/** Plain `esm` output imports `Q`, which the runtime had up to 0.22. The name is enough, since we never call it. */
function besideRuntimeWithQ(generated) {
  const folder = scratchFolder();
  cpSync(generated, folder, { recursive: true });
  mkdirSync(join(folder, 'node_modules/thrift'), { recursive: true });
  const runtime = `export * from '${createRequire(import.meta.url).resolve('thrift')}'; export const Q = undefined;`;
  writeFileSync(join(folder, 'node_modules/thrift/index.js'), runtime);
  writeFileSync(join(folder, 'node_modules/thrift/package.json'), '{ "type": "module", "main": "index.js" }');
  symlinkSync(join(ROOT, 'node_modules/node-int64'), join(folder, 'node_modules/node-int64'));
  return folder;
}

/** Runs in a process of its own, so that Node's loader meets the generated files as a user's would. */
async function callThrough(generator, compiler) {
  const esm = generator.includes('esm');
  const generated = await generate(generator, { compiler, idl: esm ? 'plain.thrift' : 'lab.thrift' });
  const folder = esm && !generator.includes('es6') ? besideRuntimeWithQ(generated) : generated;
  const key = JSON.stringify(generator + compiler);
  const printed = await runScript(`
    import assert from 'node:assert/strict';
    import { connectThrift } from 'millpond/thrift';
    import ${esm ? '* as' : ''} Service from '${folder}/${esm ? 'Plain.mjs' : 'Lab.js'}';
    import ${esm ? '* as' : ''} types from '${folder}/${esm ? 'plain_types.mjs' : 'lab_types.js'}';
    const client = (await connectThrift({ nodes: '${server.address}', pool: { max: 1 } })).client(Service);
    await client.note(${key});
    const declared = await client.refuse(1).catch((error) => error instanceof types.Refusal);
    const undeclared = await client.refuse(0).catch((error) => error.code);
    if (${!esm}) assert.equal(await client.putItems('abc').catch((error) => error.code), 'INVALID_VALUE');
    console.log(await client.add(1, 2), await client.count(${key}), declared, undeclared);
    if (${!esm}) console.log(await client.whoami(), (await client.mirror({ large: -2n })).large.toOctetString());`);
  expect(printed).toBe(`3 1 true SERVER_ERROR${esm ? '' : '\nlab fffffffffffffffe'}`);
}

/** Type-checks a file of typings/ as a project of its own, with generated code beside it. */
async function typeCheck(file, generated, { options = {}, leaveOut } = {}) {
  const project = newProject();
  cpSync(generated, join(project, 'gen'), { recursive: true, filter: (path) => !leaveOut?.test(path) });
  cpSync(here(`typings/${file}`), join(project, 'main.mts'));
  cpSync(here('typings/runtime.d.ts'), join(project, 'runtime.d.ts'));
  expect(await complaintsOf(project, ['main.mts', 'runtime.d.ts'], options)).toBe('');
}

function everyFlavour(title, need, compiler, flavours) {
  describeNeeding(`code from ${title}`, missing(need), () => {
    it.each(flavours)('works unchanged as js:node%s', (flavour) => callThrough(`js:node${flavour}`, compiler));

    it.each(['js:node,ts', 'js:node,es6,ts'])('gives typed methods that return promises as %s', async (generator) => {
      await typeCheck('typed.ts', await generate(generator, { compiler }));
    });
  });
}

const FLAVOURS = ['', ',es6', ',ts', ',es6,ts'];
everyFlavour("the system's compiler", 'compiler', COMPILERS.system, FLAVOURS);
everyFlavour('a newer compiler', 'newerCompiler', COMPILERS.newer, [...FLAVOURS, ',esm', ',es6,esm', ',es6,ts,esm']);

it.each([
  ['has no typings', { noImplicitAny: false }],
  ['is typed from its JavaScript', { allowJs: true }],
])('lets any method be called on a module that %s', async (_, options) => {
  await typeCheck('untyped.ts', here('gen-nodejs'), { options, leaveOut: /\.d\.ts$/ });
});
