import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { ROOT } from '../support/script.js';

it.for(['thrift', 'kudu', 'griddb'])(
  '%s comes through a short soak',
  { timeout: 180_000 },
  async (driver, { skip }) => {
    const args = ['--expose-gc', 'test/soak/main.js', driver, '--calls', '20000', '--faults', '30', '--untimed'];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, timeout: 170_000 });
    const { skipped, answered, faults } = JSON.parse(stdout);
    // No registry ships GridDB, so it may be missing even in CI.
    if (skipped && (driver === 'griddb' || !process.env.MILLPOND_TEST_ALL)) skip(skipped);
    expect(answered).toBeGreaterThanOrEqual(20_000);
    expect(faults).toMatchObject({ kill: 1, freeze: 1, overload: 1, ...(driver === 'thrift' && { sickness: 1 }) });
  },
);
