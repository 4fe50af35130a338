// Records every tape anew from the node that GRIDDB_HOME names, and then replays them with no node.
// Arguments narrow it to some files, as in: node test/griddb/record.js queries sql
import { execFileSync, spawnSync } from 'node:child_process';
import { ROOT } from '../support/script.js';
import { LOGIN, missing, startGridDB } from './server.js';

async function recordLogin() {
  execFileSync('npm', ['run', '--silent', 'build'], { cwd: ROOT, stdio: 'inherit' });
  const { connectGridDB } = await import('millpond/griddb');
  const { startRecorder, writeRecording } = await import('./tape.js');
  const server = await startGridDB();
  const recorder = await startRecorder(server);
  try {
    const grid = await connectGridDB({ nodes: `127.0.0.1:${recorder.port}`, sqlPort: recorder.sqlPort, ...LOGIN });
    await grid.sql('SELECT 1').toArray();
    await grid.close();
    writeRecording('login', { 'logs in and finds the owners': recorder.wholeTape() });
  } finally {
    await recorder.close();
    await server.stop();
  }
}

function vitest(pattern, env) {
  const files = process.argv.length > 2 ? process.argv.slice(2).map((name) => `test/griddb/${name}`) : ['test/griddb'];
  const args = ['vitest', 'run', ...files, '--maxWorkers=4', '--reporter=dot', '-t', pattern];
  return spawnSync('npx', args, { cwd: ROOT, stdio: 'inherit', env: { ...process.env, ...env } }).status;
}

if (missing) throw new Error(missing);
await recordLogin();
process.exitCode = vitest('\\(recording\\)$', { GRIDDB_RECORD: '1' }) || vitest('\\(replayed\\)$', { GRIDDB_HOME: '' });
