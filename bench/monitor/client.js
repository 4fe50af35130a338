import { once } from 'node:events';
import { get } from 'node:http';
import { metrics } from '@opentelemetry/api';
import { openServices } from 'millpond/services';
import { connectThrift } from 'millpond/thrift';
import { Lab } from '../../test/thrift/servers.js';
import { contend, load } from '../harness.js';

const [address, monitors, sdk] = process.argv.slice(2);

if (sdk.includes('metrics')) {
  const { MeterProvider, MetricReader } = await import('@opentelemetry/sdk-metrics');
  class Reader extends MetricReader {
    async onShutdown() {}
    async onForceFlush() {}
  }
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [new Reader()] }));
}
if (sdk.includes('spans')) {
  const { NodeTracerProvider, TraceIdRatioBasedSampler } = await import('@opentelemetry/sdk-trace-node');
  new NodeTracerProvider(sdk.includes('sampled') ? { sampler: new TraceIdRatioBasedSampler(0.01) } : {}).register();
}

// The console monitor makes its lines as usual, but they stay out of the table.
process.stderr.write = () => true;

const options = { nodes: address, pool: { min: 10, max: 10 } };
const monitor = monitors.split(',').map((type) => (type === 'http' ? { type, port: 0 } : type));
const services = monitors && (await openServices({ services: { lab: { type: 'thrift', ...options } }, monitor }));
const lab = (services ? services.thrift('lab') : await connectThrift(options)).client(Lab);
const url = services.monitoring?.url;

async function scrape() {
  const [response] = await once(get(`${url}metrics`), 'response');
  await once(response.resume(), 'end');
}

await contend(async (work) => {
  const [result] = await Promise.all([load({ ...work, checkEvery: 16 }, () => lab.add(1, 2)), url && scrape()]);
  return result;
});
