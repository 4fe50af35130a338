import { connectGridDB } from 'millpond/griddb';
import { expect, it, onTestFinished } from 'vitest';
import { failureOf } from '../support/common.js';
import { LOGIN } from './server.js';
import { readRecording, startPlayer } from './tape.js';

it('shows a changed request beside the one that was recorded', async () => {
  const player = await startPlayer(readRecording('queries')['gives aggregates and plans']);
  onTestFinished(player.close);
  await using grid = await connectGridDB({ nodes: `127.0.0.1:${player.port}`, ...LOGIN });
  await grid.createContainer('sums', { columns: { time: 'timestamp' } }).catch(() => {});
  await failureOf(grid.query('sums', 'select max(x) where x > 8').pages()[Symbol.asyncIterator]().next());
  const { sent, recorded } = player.differences().at(-1);
  expect(sent).toMatch(/^query .*`select max\(x\) where x > 8`$/);
  expect(recorded).toBe(sent.replace('x > 8', 'x > 9'));
});
