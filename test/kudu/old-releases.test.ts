import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { describeNeeding } from '../support/needs.js';
import { missing } from './servers.js';

const SCRIPT = fileURLToPath(new URL('old-release.js', import.meta.url));
const homeOf = (release) => join(dirname(process.env.KUDU_HOME ?? ''), `kudu-binary-${release}-linux-x86_64`);
const absent = ['1.10.0', '1.11.1', '1.17.0'].find((release) => !existsSync(homeOf(release)));

async function check(release, name) {
  const options = { env: { ...process.env, KUDU_HOME: homeOf(release) }, timeout: 80_000 };
  const args = ['--map-root-user', '--net', process.execPath, SCRIPT, name];
  return JSON.parse((await promisify(execFile)('unshare', args, options)).stdout);
}

describeNeeding(
  'old releases of Kudu',
  missing ?? (absent && `${homeOf(absent)} is missing (.ci/kudu.sh fetches it)`),
  () => {
    it('1.10 is refused by name, at start-up or at the first call of a lazy client', { timeout: 90_000 }, async () => {
      const refusal = expect.stringMatching(/^CONNECT_FAILED .* runs Kudu 1\.10\.0, .* is 1\.11\.0$/);
      expect(await check('1.10.0', 'refusal')).toEqual([refusal, refusal]);
    });

    it('1.11 fails over, fails a bad row alone, and gives key columns in any order', { timeout: 90_000 }, async () => {
      const found = [
        { id: 3, day: 1 },
        { id: 4, day: 2 },
      ];
      expect(await check('1.11.1', 'oldest')).toEqual({ failed: [1], found });
    });

    it('1.17.0 gives every listed row under per-range hashing, and is spared what it gets wrong', {
      timeout: 90_000,
    }, async () => {
      expect(await check('1.17.0', 'perRangeHashing')).toEqual({
        search: 50,
        count: 50,
        page: [92, 96, 0, 4, 8],
        getMany: 25,
        newColumn: expect.stringMatching(/^INVALID_OPTION .* Kudu 1\.17\.1 is needed .* runs Kudu 1\.17\.0/),
        noRanges: expect.stringMatching(/^INVALID_OPTION .* Kudu 1\.18\.0 is needed .* runs Kudu 1\.17\.0/),
      });
    });
  },
);
