import { fileURLToPath } from 'node:url';
import { MillpondError } from '../../base/errors.js';
import { checkOptions } from '../../base/options.js';
import type { Table } from '../../base/spec.js';
import { kindOf } from '../../base/text.js';
import { loadFiles } from './files.js';
import { Problems } from './problems.js';
import { resolve } from './resolve.js';
import { type Int64Form, SCHEMA_VERSION, type Schema } from './schema.js';

export interface LoadOptions {
  /** Folders in which to look for an included file that is not beside the file that includes it. */
  includePaths?: readonly string[] | undefined;
  /** How an i64 comes back. The default is `'bigint'`; `'string'` goes through `JSON.stringify`. */
  int64?: Int64Form | undefined;
}

const LOAD_OPTIONS: Table = {
  includePaths: { kind: 'list', items: { kind: 'path', help: 'A folder' }, default: [], help: 'Where includes are' },
  int64: { kind: 'choice', choices: ['bigint', 'string'], default: 'bigint', help: 'How an i64 comes back' },
};

/** Reads and checks a .thrift file. Throws `INVALID_CONFIG` with the file and line of each problem. */
export async function readSchema(path: string | URL, options: LoadOptions = {}): Promise<Schema> {
  const settings = checkOptions<{ includePaths: string[]; int64: Int64Form }>('loadThrift', LOAD_OPTIONS, options);
  const file = path instanceof URL && path.protocol === 'file:' ? fileURLToPath(path) : path;
  if (typeof file !== 'string' || file === '') {
    throw new MillpondError('INVALID_OPTION', `loadThrift: expected a path or a file: URL, not ${kindOf(path)}`);
  }
  const problems = new Problems();
  const scopes = await loadFiles(file, settings.includePaths, problems);
  // Whatever a broken file failed to define would be reported again at each use.
  problems.throwIfAny();
  const definitions = resolve(scopes, problems);
  problems.throwIfAny();
  const includes = scopes.flatMap((scope) => scope.file ?? []);
  return { version: SCHEMA_VERSION, int64: settings.int64, includes, definitions };
}
