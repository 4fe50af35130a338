// Runs examples/iot-gateway as its users do, in a process of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { ROOT } from '../support/script.js';
import { LOGIN } from './server.js';

export async function startGateway(node, sqlPort, settings) {
  const env = {
    ...process.env,
    HOST: '127.0.0.1',
    PORT: '0',
    GRIDDB_NODES: node,
    GRIDDB_SQL_PORT: String(sqlPort),
    GRIDDB_CLUSTER: LOGIN.clusterName,
    GRIDDB_USERNAME: LOGIN.username,
    GRIDDB_PASSWORD: LOGIN.password,
    // The tests' readings are from 1970.
    KEEP_DAYS: '100000',
    ...settings,
  };
  const child = spawn(process.execPath, ['examples/iot-gateway/main.js'], { cwd: ROOT, env });
  const complaints = child.stderr.toArray();
  const exited = once(child, 'exit');
  for await (const url of createInterface({ input: child.stdout })) return { url, child, exited, complaints };
  throw new Error(`the gateway did not start: ${(await complaints).join('')}`);
}
