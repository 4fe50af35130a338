#!/usr/bin/env node
import { createRequire } from 'node:module';
import { parseArgs } from 'node:util';
import { messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import { LONGEST_MS } from '../base/time.js';
import { configSchema } from '../services/schema.js';
import { check } from './check.js';

const USAGE = `Usage: millpond check FILE... [--offline] [--types MODULE] [--json] [--timeout-ms MS]
       millpond schema

check   Validates a config, in which later files override earlier ones, connects to
        every service and node, and prints the time taken, or the cause and a hint.
schema  Prints the JSON Schema of the config file.

  --offline        Only validate: connect to nothing
  --types MODULE   A module whose default export is the program's types
  --json           Print the result as JSON
  --timeout-ms MS  Give up on a service after this long (default 15000)
  -h, --help       Print this text
  -v, --version    Print the version

Exit status: 0 healthy, 1 something is unreachable, 2 bad file or usage.`;

const OPTIONS = {
  offline: { type: 'boolean' },
  types: { type: 'string' },
  json: { type: 'boolean' },
  'timeout-ms': { type: 'string', default: '15000' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'v' },
} as const;

interface Result {
  status: 0 | 1 | 2;
  text: string;
  stream: NodeJS.WriteStream;
}

const answer = (text: string, status: Result['status'] = 0): Result => ({ status, text, stream: process.stdout });
const complaint = (text: string): Result => ({ status: 2, text: `millpond: ${text}`, stream: process.stderr });
const misuse = (text: string): Result => complaint(`${text}\n\n${USAGE}`);
const asJson = (value: unknown): string => JSON.stringify(value, undefined, 2);

async function run(): Promise<Result> {
  let parsed;
  try {
    parsed = parseArgs({ options: OPTIONS, allowPositionals: true });
  } catch (error) {
    return misuse(messageOf(error));
  }
  const { values, positionals } = parsed;
  const [command, ...files] = positionals;
  if (values.help) return answer(USAGE);
  if (values.version) return answer(createRequire(import.meta.url)('../../package.json').version);
  if (command === 'schema')
    return files.length === 0 ? answer(asJson(await configSchema())) : misuse('schema takes no file');
  if (command !== 'check')
    return misuse(command === undefined ? 'name a command' : `${quote(command)} is not a command`);
  if (files.length === 0) return misuse('check takes at least one file');
  const timeoutMs = Number(values['timeout-ms']);
  if (!(timeoutMs >= 1 && timeoutMs <= LONGEST_MS))
    return misuse(`--timeout-ms must be a number from 1 to ${LONGEST_MS}`);
  const { status, text } = await check(files, { ...values, timeoutMs });
  return status === 2 && !values.json ? complaint(text) : answer(text, status);
}

const { status, text, stream } = await run();
// A custom monitor's module may have started timers. A reader that has gone, as `head` does, is no failure.
stream.on('error', () => {}).write(`${text}\n`, () => process.exit(status));
