// npm start [-- --watch]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { openServices } from 'millpond/services';
import { loadThrift } from 'millpond/thrift';

const { watch } = parseArgs({ options: { watch: { type: 'boolean' } } }).values;
const here = (name) => fileURLToPath(new URL(name, import.meta.url));

async function startServer(wantedPort = 0) {
  const child = fork(here('server.js'), [wantedPort], { execArgv: ['--no-deprecation'] });
  const [port] = await once(child, 'message', { signal: AbortSignal.timeout(10_000) });
  return { port, child };
}

const { Calculator } = await loadThrift(here('calculator.thrift'));
const servers = await Promise.all([startServer(), startServer()]);
const services = await openServices(here('millpond.yaml'), {
  env: { FIRST_PORT: String(servers[0].port), SECOND_PORT: String(servers[1].port) },
  monitor: watch ? ['console', 'alerts', { type: 'http', port: 0 }] : undefined,
});
const tally = { right: 0, wrong: 0, failed: 0 };

async function caller(name, until, restMs) {
  const calculator = services.thrift(name).client(Calculator);
  while (performance.now() < until) {
    const [a, b] = [Math.floor(Math.random() * 1e6), Math.floor(Math.random() * 1e6)];
    try {
      tally[(await calculator.add(a, b)) === a + b ? 'right' : 'wrong']++;
    } catch {
      tally.failed++;
    }
    if (restMs > 0) await sleep(restMs);
  }
}

async function phase(title, callers, ms) {
  console.log(`\n== ${title}`);
  const until = performance.now() + ms;
  const crowd = Array.from({ length: callers }, () => caller('calculator', until, 0));
  await Promise.all([sleep(ms), ...crowd, callers > 0 && caller('billing', until, 20)]);
  const nodes = services.thrift('calculator').stats().nodes;
  const sizes = nodes.map(({ node, size, down }) => (down ? `${node} is down` : `${size} to ${node}`));
  console.log(`   connections: ${sizes.join(', ')}; failed calls so far: ${tally.failed}`);
}

async function story() {
  await phase('Two callers', 2, 1200);
  await phase('A burst of 1,000 callers: the pools grow', 1000, 2200);
  setTimeout(() => servers[0].child.kill('SIGKILL'), 300);
  await phase('One server is killed under that load', 1000, 2500);
  servers[0] = await startServer(servers[0].port);
  await phase('It is restarted, and eased back in', 1000, 3200);
  await phase('Traffic stops: the pools shrink', 0, 2800);
}

if (watch) console.log(`The live page is at ${services.monitoring.url} (Ctrl-C ends the demo)`);
do await story();
while (watch);

await services.close();
for (const { child } of servers) child.disconnect();
console.log(`\n${tally.right} right answers, ${tally.wrong} wrong, ${tally.failed} failed calls`);
process.exitCode = tally.wrong + tally.failed === 0 && tally.right > 0 ? 0 : 1;
