// A `recorded` test runs twice: against the real node, if there is one, and against a tape of that node's answers.
// After changing such a test, or what the client sends, record anew: GRIDDB_RECORD=1 npx vitest run test/griddb
import { writeFileSync } from 'node:fs';
import { connectGridDB } from 'millpond/griddb';
import { afterAll, expect, it } from 'vitest';
import { LOGIN, missing, startGridDB } from './server.js';
import { startStandIn } from './stand-in.js';
import { readRecording, recordingUrl, startPlayer, startRecorder } from './tape.js';

const IS_RECORDING = Boolean(process.env.GRIDDB_RECORD);

export async function all(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

/** Gives a test a client, `grid`, which reaches `port` through the stand-in `front`, and ways to make more of both. */
async function within(port, test, extras) {
  const [clients, standIns] = [[], []];
  const standIn = async () => {
    const made = await startStandIn(port);
    standIns.push(made);
    return made;
  };
  const front = await standIn();
  const connect = async (options) => {
    const made = await connectGridDB({ nodes: [front.address], ...LOGIN, ...options });
    clients.push(made);
    return made;
  };
  /** A client that is not behind `front`, to see what the server really holds. */
  const bystander = async () => connect({ nodes: [(await standIn()).address] });
  /** Defines a container as other clients may, altering one that is there. `edit` changes the request further. */
  const redefine = async (name, definition, edit) => {
    const editor = await standIn();
    const other = await connect({ nodes: [editor.address] });
    editor.onRequest = ({ statement, bytes, answer }) => {
      if (statement === 'describe') answer(Buffer.of(0, 0));
      if (statement !== 'create') return statement === 'describe';
      const nameAt = 40 + bytes.readInt32LE(36);
      bytes[nameAt + (bytes[nameAt] >> 1) + 2] = 1;
      edit?.(bytes);
    };
    await other.createContainer(name, definition);
  };
  try {
    await test({ grid: await connect(), front, connect, standIn, bystander, redefine, ...extras });
  } finally {
    await Promise.all(clients.map((client) => client.close({ timeoutMs: 1000 })));
    await Promise.all(standIns.map((one) => one.close()));
  }
}

/** The two kinds of test for one file, whose tests share a server and so need container names of their own. */
export function griddbTests(name, settings) {
  const tapes = readRecording(name);
  const fresh = {};
  let starting;
  afterAll(async () => {
    await (await starting)?.stop();
    if (Object.keys(fresh).length > 0) writeFileSync(recordingUrl(name), `${JSON.stringify(fresh, undefined, 1)}\n`);
  });
  const onServer = (title, run, reason = missing) =>
    it(`${title} (real node)`, { timeout: 120_000 }, async ({ skip }) => {
      if (reason) skip(reason);
      await run(await (starting ??= startGridDB(settings)));
    });
  return {
    real: (title, test, reason) => onServer(title, (server) => within(server.port, test, { server }), reason),
    recorded: (title, test) => {
      onServer(title, async ({ port }) => {
        const recorder = await startRecorder(port);
        await within(recorder.port, test).finally(() => recorder.close());
        if (IS_RECORDING) tapes[title] = fresh[title] = recorder.tape();
      });
      it(`${title} (replayed)`, async () => {
        const player = await startPlayer(tapes[title] ?? []);
        try {
          await within(player.port, test);
        } finally {
          player.close();
          expect.soft(player.unknown, 'requests that are not on the tape').toEqual([]);
        }
      });
    },
  };
}
