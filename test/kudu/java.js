// Runs programs against Kudu's own Java client, whose jars are in the `java` folder of KUDU_HOME.
import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { missing } from './servers.js';

const JARS = join(process.env.KUDU_HOME ?? '', 'java');

export const missingJava =
  missing ??
  (!existsSync(JARS) ? `${JARS} does not hold Kudu's Java client (.ci/kudu.sh fetches it)` : undefined) ??
  (spawnSync('javac', ['-version']).status === 0 ? undefined : 'there is no Java development kit');

/** Compiles one source file into `folder`, and gives the command that runs its class. */
export async function compileJava(url, className, folder) {
  const classPath = [join(JARS, '*'), folder].join(delimiter);
  await promisify(execFile)('javac', [
    '-encoding',
    'UTF-8',
    '-nowarn',
    '-cp',
    classPath,
    '-d',
    folder,
    fileURLToPath(url),
  ]);
  return ['java', '-Dfile.encoding=UTF-8', '-cp', classPath, className];
}
