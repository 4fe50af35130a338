// npm run soak [-- --calls N --faults N --seed N] [DRIVER...]
// Anything unhandled ends this process with an error, which is how the soak checks for it.
import { parseArgs } from 'node:util';
import { soak } from './runner.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    calls: { type: 'string', default: '1000000' },
    faults: { type: 'string', default: '500' },
    seed: { type: 'string', default: '1' },
    // For a machine that is busy with other tests, where lateness says nothing about the client.
    untimed: { type: 'boolean', default: false },
  },
});
const plan = {
  calls: Number(values.calls),
  faults: Number(values.faults),
  seed: Number(values.seed),
  timed: !values.untimed,
};

for (const driver of positionals.length > 0 ? positionals : ['thrift', 'kudu', 'griddb']) {
  const { missing, open } = await import(`../${driver}/soak.js`);
  console.log(JSON.stringify({ driver, ...(missing ? { skipped: missing } : await soak(open, plan)) }));
}
