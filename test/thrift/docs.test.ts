import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { THRIFT_OPTIONS } from '../../src/thrift/options.js';
import { millpond } from '../cli/run.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { serve } from './rig.js';
import { here } from './toolchain.js';
import { newProject } from '../support/type-check.js';

const [loading, generated, values, calls, compiled] = examplesIn('docs/thrift.md');

it("runs the Thrift page's examples, from its own .thrift file", async () => {
  const { address } = await serve();
  const cwd = newProject();
  writeFileSync(join(cwd, 'calculator.thrift'), examplesIn('docs/thrift.md', 'thrift')[0]);
  const replace = { './gen-nodejs/Calculator.js': here('gen-nodejs/Lab.js'), '127.0.0.1:9090': address };
  expect(await runExamples([loading, calls], { cwd, replace })).toBe('3\n7\n6');
  expect(await runExamples([loading, values], { cwd, replace })).toMatch(
    /^3\n.*bad argument to add: b: expected a whole/,
  );

  const command = examplesIn('docs/thrift.md', 'sh')[0].trim().split(' ').slice(2);
  expect(await millpond(command, { cwd })).toMatchObject({ status: 0 });
  const before = `import { connectThrift } from 'millpond/thrift';
    const service = await connectThrift({ nodes: '${address}' });`;
  for (const example of [generated, compiled]) expect(await runExamples(example, { cwd, replace, before })).toBe('3');
});

it('describes every Thrift option', () => {
  const page = readFileSync(here('../../docs/thrift.md'), 'utf8');
  expect(Object.keys(THRIFT_OPTIONS).filter((key) => !page.includes(`| \`${key}\``))).toEqual([]);
});
