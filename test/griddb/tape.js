// Records what a real server answers, and plays it back to a client that makes the same requests, byte for byte.
// A tape is a list of lines: the statement, a digest of the request, and the outcome in base 64.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { failure, framesTo, replyTo, startStandIn, statementOf } from './stand-in.js';

const IN_SESSION = ['closeSession', 'commit', 'abort', 'get', 'query', 'put', 'remove', 'fetch'];

export const recordingUrl = (name) => new URL(`recordings/${name}.json`, import.meta.url);

/** The tapes of one test file, by title. */
export function readRecording(name) {
  return existsSync(recordingUrl(name)) ? JSON.parse(readFileSync(recordingUrl(name), 'utf8')) : {};
}

/** Leaves out what differs between runs: the statement's id and the client's random name. */
function keyOf(request) {
  const statement = statementOf(request);
  const bytes = Buffer.from(request).fill(0, 28, statement === 'connect' ? 32 : 36);
  if (IN_SESSION.includes(statement)) bytes.fill(0, 52, 68);
  return `${statement} ${createHash('sha256').update(bytes).digest('hex').slice(0, 12)}`;
}

export function parseLine(line) {
  const [statement, digest, text] = line.split(' ');
  return { statement, key: `${statement} ${digest}`, outcome: Buffer.from(text, 'base64') };
}

export async function startRecorder(port) {
  const recorder = await startStandIn(port);
  const lines = [];
  recorder.onRequest = (exchange) => {
    exchange.onOutcome = (outcome) => {
      lines.push(`${keyOf(exchange.bytes)} ${outcome.toString('base64')}`);
      exchange.answer(outcome);
    };
  };
  /** The player repeats a request's last outcome, so a request that only ever has one needs one line. */
  recorder.tape = () => {
    const distinct = [...new Set(lines)];
    const keys = distinct.map((line) => parseLine(line).key);
    const varies = (line) => keys.indexOf(parseLine(line).key) !== keys.lastIndexOf(parseLine(line).key);
    return lines.filter((line, at) => lines.indexOf(line) === at || varies(line));
  };
  return recorder;
}

/** `unknown` lists the requests that are not on the tape. */
export async function startPlayer(tape) {
  const outcomes = new Map();
  for (const { key, outcome } of tape.map(parseLine)) outcomes.set(key, [...(outcomes.get(key) ?? []), outcome]);
  const unknown = [];
  const listener = createServer({ noDelay: true }, (socket) => {
    const answer = (request) => {
      if (statementOf(request) === 'disconnect') return socket.end();
      const left = outcomes.get(keyOf(request));
      // A client may hang up before a session's closing is answered, and so before it is recorded.
      if (left === undefined && statementOf(request) !== 'closeSession') unknown.push(statementOf(request));
      socket.write(replyTo(request, left?.length > 1 ? left.shift() : (left?.[0] ?? failure(1, 1))));
    };
    socket.on('data', framesTo(answer)).on('error', () => {});
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return { port: listener.address().port, unknown, close: () => void listener.close() };
}
