import { expect, it } from 'vitest';
import { runScript } from '../support/script.js';

it('the demo grows, loses a server with no failed call, recovers, shrinks and exits', { timeout: 60_000 }, async () => {
  const output = await runScript("import './examples/demo/main.js';", { timeout: 55_000 });
  expect(output).toMatch(/12 to .* 12 to .* is down.* 12 to .* 12 to .* 1 to .* 1 to /s);
  expect(output).toMatch(/\d+ right answers, 0 wrong, 0 failed calls$/);
});
