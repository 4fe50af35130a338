// A `recorded` test runs twice: against the real node, if there is one, and against a tape of that node's answers.
// After changing such a test, or what the client sends, record anew: node test/griddb/record.js
import { connectGridDB } from 'millpond/griddb';
import { afterAll, expect, it } from 'vitest';
import { LOGIN, missing, startGridDB } from './server.js';
import { startStandIn } from './stand-in.js';
import { readRecording, startPlayer, startRecorder, writeRecording } from './tape.js';

const IS_RECORDING = Boolean(process.env.GRIDDB_RECORD);

export async function all(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

/** Gives a test a client, `grid`, behind the stand-ins `front` and `sqlFront`, and ways to make more of both. */
async function within({ port, sqlPort }, test, extras) {
  const [clients, standIns] = [[], []];
  const standIn = async (target = port) => {
    const made = await startStandIn(target);
    standIns.push(made);
    return made;
  };
  const [front, sqlFront] = [await standIn(), await standIn(sqlPort)];
  const connect = async (options) => {
    const made = await connectGridDB({ nodes: [front.address], sqlPort: sqlFront.port, ...LOGIN, ...options });
    clients.push(made);
    return made;
  };
  /** A client that is not behind `front`, to see what the server really holds. */
  const bystander = async () => connect({ nodes: [(await standIn()).address], sqlPort: (await standIn(sqlPort)).port });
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
    await test({ grid: await connect(), front, sqlFront, connect, standIn, bystander, redefine, ...extras });
  } finally {
    await Promise.all(clients.map((client) => client.close({ timeoutMs: 1000 })));
    await Promise.all(standIns.map((one) => one.close()));
  }
}

/** The two kinds of test for one file, whose tests share a server and so need container names of their own. */
export function griddbTests(name, settings) {
  const tapes = readRecording(name);
  const titles = [];
  let starting;
  afterAll(async () => {
    await (await starting)?.stop();
    if (!IS_RECORDING || titles.length === 0) return;
    writeRecording(name, Object.fromEntries(titles.map((title) => [title, tapes[title]])));
  });
  const onServer = (title, run, reason = missing) =>
    it(title, { timeout: 120_000 }, async ({ skip }) => {
      if (reason) skip(reason);
      await run(await (starting ??= startGridDB(settings)));
    });
  return {
    real: (title, test, reason) =>
      onServer(`${title} (real node)`, (server) => within(server, test, { server }), reason),
    recorded: (title, test) => {
      titles.push(title);
      onServer(`${title} (${IS_RECORDING ? 'recording' : 'real node'})`, async (server) => {
        const recorder = await startRecorder(server);
        await within(recorder, test).finally(recorder.close);
        if (IS_RECORDING) tapes[title] = recorder.tape();
      });
      it(`${title} (replayed)`, async () => {
        const player = await startPlayer(tapes[title] ?? []);
        try {
          await within(player, test);
        } finally {
          player.close();
          for (const { sent, recorded } of player.differences().slice(0, 3)) {
            expect
              .soft(sent, 'a request is not on the tape; to record anew: node test/griddb/record.js')
              .toBe(recorded);
          }
        }
      });
    },
  };
}
