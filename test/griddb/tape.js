// Records what a real server answers, and plays it back to a client that makes the same requests.
// A tape is a list of lines, each `request => outcome`: the request as `describer` gives it, the outcome in base 64.
// What opens every connection is on one tape, recordings/login.json, and is left off the others.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { failure, framesTo, int32, replyTo, startStandIn, statementOf } from './stand-in.js';

const IN_SESSION = ['closeSession', 'commit', 'abort', 'get', 'query', 'put', 'remove', 'fetch'];
/** A client may hang up before these are answered, and so before they are recorded. */
const PARTING = ['closeSession', 'sqlClose'];
const ARROW = ' => ';
const LONGEST_REQUEST = 400;

const urlOf = (name) => new URL(`recordings/${name}.json`, import.meta.url);

/** The tapes of one test file, by title. */
export const readRecording = (name) => (existsSync(urlOf(name)) ? JSON.parse(readFileSync(urlOf(name), 'utf8')) : {});
export const writeRecording = (name, tapes) => writeFileSync(urlOf(name), `${JSON.stringify(tapes, undefined, 1)}\n`);
const loginTape = () => Object.values(readRecording('login')).flat();

/** Text as `text`, a run of zeros as 00*N, and other bytes in hex. A long request ends in a digest of all of it. */
function spell(bytes) {
  const start = bytes.toString('latin1', 0, 10 * LONGEST_REQUEST);
  const words = Array.from(start.matchAll(/([ -~]{3,})|(\0{2,})|[^]/g), ([byte, text, zeros]) => {
    if (text) return `\`${text}\``;
    return zeros ? `00*${zeros.length}` : Buffer.from(byte, 'latin1').toString('hex');
  }).join(' ');
  if (words.length <= LONGEST_REQUEST && start.length === bytes.length) return words;
  const digest = createHash('sha256').update(bytes).digest('hex').slice(0, 12);
  return `${words.slice(0, LONGEST_REQUEST)}... (${bytes.length} bytes, ${digest})`;
}

/** Puts requests into words, less what differs between runs: random names, and ids that are counted up. */
function describer() {
  const sqlTexts = new Map();
  const sqlSockets = new WeakSet();
  return (request, socket) => {
    const statement = statementOf(request);
    const body = request.subarray(statement === 'connect' ? 32 : 36);
    if (statement === 'connect' && body.readInt32LE(0) < 0) sqlSockets.add(socket);
    if (statement === 'address' && sqlSockets.has(socket)) return 'address of the SQL port';
    if (!statement.startsWith('sql')) {
      const kept = IN_SESSION.includes(statement) ? Buffer.concat([body.subarray(0, 8), body.subarray(32)]) : body;
      return `${statement} @${request.readInt32LE(24)} ${spell(kept)}`;
    }
    // SQL names a statement that it has sent before by an id, for which its text stands here.
    const query = body.toString('hex', 0, 16) + body.toString('hex', 21, 29);
    const rest = spell(body.subarray(37));
    if (body[16] === 1) sqlTexts.set(query, rest);
    return `${statement} ${body[16] === 1 ? rest : `${rest} of ${sqlTexts.get(query)}`}`;
  };
}

export function parseLine(line) {
  const at = line.lastIndexOf(ARROW);
  const outcome = Buffer.from(line.slice(at + ARROW.length), 'base64');
  return { statement: line.split(' ', 1)[0], request: line.slice(0, at), outcome };
}

/** The server advertises the port that it has on this run. On a tape that is 1. */
function withPort(outcome, from, to) {
  const at = outcome.indexOf(Buffer.concat([Buffer.of(127, 0, 0, 1), int32(from)]));
  return at < 0 ? outcome : Buffer.concat([outcome.subarray(0, at + 4), int32(to), outcome.subarray(at + 8)]);
}

/** Stands in front of both of a server's ports. */
export async function startRecorder(server) {
  const [noSql, sql] = [await startStandIn(server.port), await startStandIn(server.sqlPort)];
  const describe = describer();
  const outcomes = new Map();
  noSql.onRequest = sql.onRequest = (exchange) => {
    if (exchange.statement === 'sqlCancel') return;
    const request = describe(exchange.bytes, exchange.pair);
    const port = exchange.pair.client.localPort === sql.port ? server.sqlPort : server.port;
    exchange.onOutcome = (outcome) => {
      const kept = exchange.statement === 'address' ? withPort(outcome, port, 1) : outcome;
      if (!outcomes.has(request)) outcomes.set(request, []);
      outcomes.get(request).push(`${request}${ARROW}${kept.toString('base64')}`);
      exchange.answer(outcome);
    };
  };
  /** The player repeats a request's last outcome, so a repeat of that needs no line. */
  const lines = () =>
    [...outcomes.values()].map((own) => own.slice(0, own.findLastIndex((line) => line !== own.at(-1)) + 2));
  return {
    port: noSql.port,
    sqlPort: sql.port,
    wholeTape: () => lines().flat(),
    tape() {
      const login = new Set(loginTape());
      return lines().flatMap((own) => (own.length === 1 && login.has(own[0]) ? [] : own));
    },
    close: () => Promise.all([noSql.close(), sql.close()]),
  };
}

/** The recorded request that begins and ends most like this one. One that was never asked for wins a tie. */
function nearest(request, recorded) {
  const agreement = (a, b) =>
    Math.max(
      0,
      a.findIndex((word, at) => word !== b[at]),
    );
  const words = request.split(' ');
  const scored = [...recorded]
    .filter(([other]) => other.startsWith(`${words[0]} `))
    .map(([other, { wasAsked }]) => {
      const others = other.split(' ');
      const score = agreement(words, others) + agreement(words.toReversed(), others.toReversed());
      return { other, score: score + (wasAsked ? 0 : 0.5) };
    });
  return scored.toSorted((a, b) => b.score - a.score)[0]?.other ?? `no ${words[0]} was recorded`;
}

/** Serves both ports on one. `differences()` gives each request that is not on the tape, and the nearest that is. */
export async function startPlayer(tape) {
  const recorded = new Map();
  for (const lines of [loginTape(), tape]) {
    const parsed = lines.map(parseLine);
    for (const { request } of parsed) recorded.set(request, { outcomes: [], wasAsked: false });
    for (const { request, outcome } of parsed) recorded.get(request).outcomes.push(outcome);
  }
  const describe = describer();
  const unknown = new Set();
  const outcomeOf = (frame, socket) => {
    const [statement, request] = [statementOf(frame), describe(frame, socket)];
    const entry = recorded.get(request);
    if (entry === undefined) {
      if (!PARTING.includes(statement)) unknown.add(request);
      return failure(1, 1);
    }
    entry.wasAsked = true;
    const outcome = entry.outcomes.length > 1 ? entry.outcomes.shift() : entry.outcomes[0];
    return statement === 'address' ? withPort(outcome, 1, port) : outcome;
  };
  const listener = createServer({ noDelay: true }, (socket) => {
    const answer = (frame) => {
      if (statementOf(frame) === 'disconnect') socket.end();
      else if (statementOf(frame) !== 'sqlCancel') socket.write(replyTo(frame, outcomeOf(frame, socket)));
    };
    socket.on('data', framesTo(answer)).on('error', () => {});
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const { port } = listener.address();
  return {
    port,
    sqlPort: port,
    differences: () => [...unknown].map((sent) => ({ sent, recorded: nearest(sent, recorded) })),
    close: () => void listener.close(),
  };
}
