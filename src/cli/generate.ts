import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { MillpondError, messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import { type Language, moduleText } from '../thrift/generate/module.js';
import { type LoadOptions, readSchema } from '../thrift/idl/read.js';

/** By the ending of `--out`: the ending and the language of each file to write. */
const OUTPUTS: Record<string, Record<string, Language>> = {
  '.ts': { '.ts': 'ts' },
  '.mts': { '.mts': 'ts' },
  '.js': { '.js': 'js', '.d.ts': 'd.ts' },
  '.mjs': { '.mjs': 'js', '.d.mts': 'd.ts' },
  '.cjs': { '.cjs': 'cjs', '.d.cts': 'd.ts' },
};

/** Whether Node would refuse an ES module in a .js file here, as it does after a plain `npm init`. */
async function isCommonJs(folder: string): Promise<boolean> {
  const manifest = await readFile(join(folder, 'package.json'), 'utf8').catch(() => undefined);
  if (manifest !== undefined) return /"type"\s*:\s*"commonjs"/.test(manifest);
  return dirname(folder) !== folder && isCommonJs(dirname(folder));
}

/** Writes the module for a .thrift file, and gives the paths written. A bad file leaves them as they were. */
export async function generate(file: string, out: string, options: LoadOptions): Promise<string[]> {
  const ending = extname(out);
  const outputs = OUTPUTS[ending];
  if (outputs === undefined || /\.d\.m?ts$/.test(out)) {
    const endings = Object.keys(OUTPUTS).join(', ');
    throw new MillpondError('INVALID_OPTION', `--out must name a module (${endings}), not ${quote(out)}`);
  }
  const schema = await readSchema(file, options);
  const written: string[] = [];
  for (const [own, language] of Object.entries(outputs)) {
    const path = out.slice(0, -ending.length) + own;
    const needsRequire = own === '.js' && (await isCommonJs(resolve(dirname(out))));
    const text = moduleText(schema, needsRequire ? 'cjs' : language, basename(file));
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    } catch (cause) {
      throw new MillpondError('INVALID_OPTION', `--out: cannot write ${quote(path)}: ${messageOf(cause)}`, { cause });
    }
    written.push(path);
  }
  return written;
}
