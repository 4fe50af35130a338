import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { millpond } from '../cli/run.js';
import { scratchFolder } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { runScript } from '../support/script.js';
import { CORPUS, missingCorpus } from './corpus.js';
import { saved } from './idl-text.js';
import { serve } from './rig.js';
import { here } from './toolchain.js';
import { complaintsOf, newProject } from '../support/type-check.js';

const LANGUAGE = here('idl/language.thrift');
const STRICTEST = {
  declaration: true,
  erasableSyntaxOnly: true,
  exactOptionalPropertyTypes: true,
  noPropertyAccessFromIndexSignature: true,
  noUnusedLocals: true,
  verbatimModuleSyntax: true,
  skipLibCheck: false,
};

async function generate(cwd, file, out, ...more) {
  expect(await millpond(['generate', file, '--out', out, ...more], { cwd })).toMatchObject({ status: 0, stderr: '' });
}

describe('millpond generate', () => {
  it.each(['ts', 'js'])('gives types that take right programs and refuse wrong ones, as .%s', async (ending) => {
    const project = newProject();
    await generate(project, LANGUAGE, `language.${ending}`);
    await generate(project, LANGUAGE, `text.${ending}`, '--int64', 'string');
    cpSync(here('typings/generated.ts'), join(project, 'main.ts'));
    expect(await complaintsOf(project, ['main.ts'], { ...STRICTEST, noPropertyAccessFromIndexSignature: false })).toBe(
      '',
    );
  });

  it.each(['module', 'commonjs'])('exports what loadThrift gives, with doc comments, in a %s package', async (type) => {
    const project = newProject();
    writeFileSync(join(project, 'package.json'), JSON.stringify({ type }));
    await generate(project, LANGUAGE, 'deep/down/language.js');
    const script = `
      import assert from 'node:assert/strict';
      import { inspect } from 'node:util';
      import { loadThrift } from 'millpond/thrift';
      import * as generated from './deep/down/language.js';
      const shown = ({ default: _, 'module.exports': __, ...exported }) => inspect(exported, { depth: 9, sorted: true });
      assert.equal(shown(generated), shown(await loadThrift(${JSON.stringify(LANGUAGE)})));
      console.log(generated.BIG);`;
    expect(await runScript(script, { cwd: project })).toBe('-9223372036854775808n');
    const typings = readFileSync(join(project, 'deep/down/language.d.ts'), 'utf8');
    expect(typings).toContain(
      '/**\n * Someone who can log in.\n *\n * Never removed.\n */\nexport interface User {\n  /** Unique. */',
    );
    expect(typings).toContain('  /** Gives the user back. */\n  user(');
    expect(typings).toContain('  /** The usual. */\n  readonly MID: 16;');
  });

  it.each(['esm', 'cjs'])('makes calls from a one-file %s bundle, which reads no file', async (format) => {
    const [project, elsewhere, { address }] = [newProject(), scratchFolder(), await serve()];
    await generate(project, here('idl/lab.thrift'), 'lab.ts');
    const program = `
      import { connectThrift } from 'millpond/thrift';
      import { Lab, Refusal } from './lab.js';
      connectThrift({ nodes: '${address}' }).then(async (service) => {
        const lab = service.client(Lab);
        console.log((await lab.mirror({ large: 5 })).large, await lab.refuse(1).catch((error) => error instanceof Refusal));
      });`;
    writeFileSync(join(project, 'main.ts'), program);
    const outfile = join(elsewhere, format === 'esm' ? 'main.mjs' : 'main.cjs');
    await build({
      entryPoints: [join(project, 'main.ts')],
      bundle: true,
      minify: true,
      platform: 'node',
      format,
      outfile,
    });
    expect(await runScript(`import ${JSON.stringify(outfile)};`, { cwd: elsewhere })).toBe('5n true');
  });

  it('looks in include paths, and writes nothing for a bad file or bad usage', async () => {
    const cwd = saved({ 'a.thrift': '\ninclude "b.thrift"', 'lib/b.thrift': '' });
    const refusals = [
      [['a.thrift', '--out', 'a.ts'], 'a.thrift:2: "b.thrift" is not in'],
      [['a.thrift'], 'needs --out'],
      [['--out', 'a.ts'], 'takes one file'],
      [['a.thrift', '--out', 'a.thrift'], '--out must name a module'],
      [['a.thrift', '--out', 'a.ts', '--int64', 'number'], 'bigint or string'],
      [['a.thrift', '--out', 'a.ts', '--offline'], 'no option --offline'],
      [['a.thrift', '--out', 'a.thrift/a.ts', '-I', 'lib'], 'cannot write'],
    ];
    for (const [args, problem] of refusals) {
      expect(await millpond(['generate', args].flat(), { cwd })).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(problem),
      });
    }
    expect(existsSync(join(cwd, 'a.ts'))).toBe(false);
    await generate(cwd, 'a.thrift', 'a.ts', '-I', 'lib');
  });

  it('runs a committed module of format 1, which is never generated again', async () => {
    const { address } = await serve();
    const script = `
      import { connectThrift } from 'millpond/thrift';
      import { Color, Lab } from './test/thrift/gen-format-1/lab.js';
      const lab = (await connectThrift({ nodes: '${address}' })).client(Lab);
      const { color, stamps, series } = await lab.mirror({ color: 'GREEN', stamps: [1], series: { 2: [0.5] } });
      console.log(color === Color.GREEN, stamps, series, await lab.refuse(3).catch((error) => error.code));`;
    expect(await runScript(script)).toBe("true [ 1n ] { '2': [ 0.5 ] } 3");
  });
});

describeNeeding('modules for real .thrift files', missingCorpus, () => {
  it('pass the strictest checks', { timeout: 120_000 }, async () => {
    const project = newProject();
    for (const { path, service } of CORPUS) await generate(project, path, `${service}.ts`);
    expect(
      await complaintsOf(
        project,
        CORPUS.map(({ service }) => `${service}.ts`),
        STRICTEST,
      ),
    ).toBe('');
  });
});
