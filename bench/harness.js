// Runs contenders side by side: each in a process of its own, in alternating rounds.
// A contender reads one JSON line per round ({ ms, ...the case's work }) and answers with one
// ({ count, seconds, cpuMicros?, ...anything else }), so a peer may be written in any language.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
const ROUND_MS = Number(process.env.BENCH_ROUND_MS ?? 400);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The command that runs a Node contender. */
export const node = (url, ...args) => [process.execPath, fileURLToPath(url), ...args.map(String)];

function launch(name, [command, ...args]) {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = new Promise((resolve) => child.once('close', resolve));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    name,
    rounds: [],
    async round(work) {
      child.stdin.write(`${JSON.stringify(work)}\n`);
      const { value, done } = await lines.next();
      if (done) throw new Error(`contender ${name} ended early`);
      return JSON.parse(value);
    },
    stop() {
      child.kill('SIGKILL');
      return exited;
    },
  };
}

/** Gives each contender's rounds, by name. `contenders` maps names to commands. */
export async function race(contenders, work, { warmUpRounds = 2, roundMs = ROUND_MS } = {}) {
  const running = Object.entries(contenders).map(([name, command]) => launch(name, command));
  try {
    for (let round = -warmUpRounds; round < ROUNDS; round++) {
      for (const contender of round % 2 ? running.toReversed() : running) {
        const result = await contender.round({ ms: roundMs, ...work });
        if (round >= 0) contender.rounds.push(result);
      }
    }
  } finally {
    await Promise.all(running.map((contender) => contender.stop()));
  }
  return Object.fromEntries(running.map(({ name, rounds }) => [name, rounds]));
}

/** Whether the command line's filter lets this case run. */
export const selected = (title) => new RegExp(process.argv[3] ?? '', 'i').test(title);

export const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);

export function printHeader(cells = ['Work', 'millpond, per second', 'Fastest peer, per second', 'Ratio', 'Goal']) {
  printRow(...cells);
  printRow(...cells.map(() => '---'));
}

export const figure = (value) => Number(value.toPrecision(3)).toLocaleString('en');

export const rateOf = (rounds) => median(rounds.map(({ count, seconds }) => count / seconds));

/** Prints one table row: the contender named `millpond` against the fastest of the others, by median rate. */
export async function compare({ title, goal, contenders, work, ...options }) {
  if (!selected(title)) return;
  const { millpond, ...peers } = await race(contenders, work, options);
  const rates = Object.entries(peers).map(([name, rounds]) => [name, rateOf(rounds)]);
  const [peer, peerRate] = rates.toSorted((a, b) => b[1] - a[1])[0];
  const ratio = rateOf(millpond) / peerRate;
  const verdict = goal === undefined ? '' : `${goal}x${ratio < goal ? ', missed' : ''}`;
  printRow(title, figure(rateOf(millpond)), `${figure(peerRate)} (${peer})`, `${ratio.toFixed(2)}x`, verdict);
}

/** A contender's side: `round(work)` does one round and returns `{ count }`, with `seconds` if it timed itself. */
export async function contend(round) {
  for await (const line of createInterface({ input: process.stdin })) {
    const [began, cpu] = [performance.now(), process.cpuUsage()];
    const result = await round(JSON.parse(line));
    const { user, system } = process.cpuUsage(cpu);
    console.log(JSON.stringify({ seconds: (performance.now() - began) / 1000, cpuMicros: user + system, ...result }));
  }
  process.exit(0);
}

/** Keeps `callers` calls under way for `ms`. The clock is read once per `checkEvery` calls, for work that costs less than that. */
export async function load({ callers, ms, checkEvery = 1 }, call) {
  const until = performance.now() + ms;
  let count = 0;
  let over = false;
  const caller = async () => {
    while (!over) {
      await call(count);
      if (++count % checkEvery === 0 && performance.now() >= until) over = true;
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return { count };
}
