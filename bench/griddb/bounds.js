// Measures one bound in a process of its own, and prints it. Arguments: its name, and the client's options as JSON.
import assert from 'node:assert/strict';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { connectGridDB } from 'millpond/griddb';
import { load } from '../harness.js';
import { SHAPES } from './shapes.js';

const grid = await connectGridDB(JSON.parse(process.argv[3]));
const { object } = SHAPES.reading();

const BOUNDS = {
  /** The whole process's peak, in MB. */
  async stream(query) {
    let count = 0;
    for await (const row of grid.query('million', query)) if (row.id >= 0) count++;
    assert.equal(count, 1e6);
    return (process.resourceUsage().maxRSS * 1024) / 1e6;
  },
  /** The longest delay, in ms, while 1,000 callers time out again and again. It says when to freeze the server. */
  async frozen() {
    const call = (n) => (n % 2 ? grid.put('million', object(n)) : grid.get('million', n));
    await load({ callers: 1000, ms: 500 }, call);
    const frozen = new Promise((resolve) => process.once('message', resolve));
    process.send('ready');
    await frozen;
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    let made = 0;
    await load({ callers: 1000, ms: 5000 }, async () =>
      assert.equal(await call(made++).catch(({ code }) => code), 'CALL_TIMEOUT'),
    );
    return delays.max / 1e6;
  },
};

console.log(await BOUNDS[process.argv[2]](process.argv[4]));
process.exit(0);
