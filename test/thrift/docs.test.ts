import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { THRIFT_OPTIONS } from '../../src/thrift/options.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { serve } from './rig.js';
import { here } from './toolchain.js';

it("runs the Thrift page's examples", async () => {
  const { address } = await serve();
  const replace = { './gen-nodejs/Calculator.js': './test/thrift/gen-nodejs/Lab.js', '127.0.0.1:9090': address };
  expect(await runExamples(examplesIn('docs/thrift.md'), { replace })).toBe('3\n7\n6');
});

it('describes every Thrift option', () => {
  const page = readFileSync(here('../../docs/thrift.md'), 'utf8');
  expect(Object.keys(THRIFT_OPTIONS).filter((key) => !page.includes(`| \`${key}\``))).toEqual([]);
});
