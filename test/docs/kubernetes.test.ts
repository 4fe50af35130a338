import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { examplesIn, runExamples } from '../support/docs.js';
import { startServer } from '../thrift/servers.js';

it('answers the readiness probe, and drains on SIGTERM', async () => {
  const thrift = await startServer();
  const folder = mkdtempSync(join(tmpdir(), 'millpond-pod-'));
  onTestFinished(() => thrift.kill().then(() => rmSync(folder, { recursive: true })));
  const file = join(folder, 'millpond.yaml');
  const [config] = examplesIn('docs/kubernetes.md', 'yaml');
  writeFileSync(file, config.replace('dns+calculator:9090', thrift.address).replace('9464', '0'));
  const after = `
    console.log((await fetch(new URL('/health', services.monitoring.url))).status);
    process.kill(process.pid, 'SIGTERM');`;
  const options = { replace: { 'millpond.yaml': file, 8080: '0' }, after, env: { POD_IP: '127.0.0.1' } };
  expect(await runExamples(examplesIn('docs/kubernetes.md'), options)).toBe('200\ndrained');
});
