import { describe, it } from 'vitest';

/**
 * A suite that needs something installed. If `missing` is a reason, the suite is skipped with it,
 * or fails where MILLPOND_TEST_ALL is set, as it is in CI.
 */
export function describeNeeding(title, missing, suite) {
  if (!missing) return describe(title, suite);
  it(title, (context) => {
    if (process.env.MILLPOND_TEST_ALL) throw new Error(missing);
    context.skip(missing);
  });
}
