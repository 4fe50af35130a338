import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort, until } from '../support/loopback.js';
import { findProgram } from './programs.js';
import { saved } from './support.js';

export const missing = !(findProgram('prometheus') && findProgram('promtool')) && 'needs prometheus and promtool';

/** Real Prometheus, until the test ends. Resolves, once it has scraped the monitor at `url`, with a way to query it. */
export async function scrape(url) {
  const job = { job_name: 'millpond', scrape_interval: '500ms', static_configs: [{ targets: [new URL(url).host] }] };
  const file = saved({ 'prometheus.yml': JSON.stringify({ scrape_configs: [job] }) });
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [
    `--config.file=${file}`,
    `--storage.tsdb.path=${join(dirname(file), 'data')}`,
    `--web.listen-address=${address}`,
  ];
  const prometheus = spawn('prometheus', flags, { stdio: 'ignore' });
  const exited = once(prometheus, 'exit');
  onTestFinished(() => prometheus.kill('SIGKILL') && exited);
  const query = async (promql) => {
    const response = await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(promql)}`);
    const { data, error } = await response.json();
    if (error) throw new Error(`${promql}: ${error}`);
    return data.result;
  };
  await until(async () => (await query('millpond_up').catch(() => [])).length > 0, 40_000);
  return query;
}
