#!/usr/bin/env node
import { createRequire } from 'node:module';
import { parseArgs } from 'node:util';
import { MillpondError, messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import { LONGEST_MS } from '../base/time.js';
import { configSchema } from '../services/schema.js';
import { check } from './check.js';
import { generate } from './generate.js';

const USAGE = `Usage: millpond check FILE... [--offline] [--types MODULE] [--json] [--timeout-ms MS]
       millpond generate FILE.thrift --out MODULE [--int64 string] [-I FOLDER]...
       millpond schema

check   Validates a config, in which later files override earlier ones, connects to
        every service and node, and prints the time taken, or the cause and a hint.

  --offline        Only validate: connect to nothing
  --types MODULE   A module whose default export is the program's types
  --json           Print the result as JSON
  --timeout-ms MS  Give up on a service after this long (default 15000)

generate  Writes a typed module for a .thrift file.

  --out MODULE               A .ts file, or a .js file, which gets a .d.ts beside it
  --int64 bigint|string      How an i64 comes back (default bigint)
  -I, --include-path FOLDER  Where else to look for included files

schema  Prints the JSON Schema of the config file.

  -h, --help       Print this text
  -v, --version    Print the version

Exit status: 0 healthy, 1 something is unreachable, 2 bad file or usage.`;

const OPTIONS = {
  offline: { type: 'boolean' },
  types: { type: 'string' },
  json: { type: 'boolean' },
  'timeout-ms': { type: 'string' },
  out: { type: 'string' },
  int64: { type: 'string' },
  'include-path': { type: 'string', short: 'I', multiple: true },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'v' },
} as const;

type Values = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

interface Result {
  status: 0 | 1 | 2;
  text: string;
  stream: NodeJS.WriteStream;
}

const answer = (text: string, status: Result['status'] = 0): Result => ({ status, text, stream: process.stdout });
const complaint = (text: string): Result => ({ status: 2, text: `millpond: ${text}`, stream: process.stderr });
const misuse = (text: string): Result => complaint(`${text}\n\n${USAGE}`);
const asJson = (value: unknown): string => JSON.stringify(value, undefined, 2);

async function runCheck(files: string[], values: Values): Promise<Result> {
  if (files.length === 0) return misuse('check takes at least one file');
  const timeoutMs = Number(values['timeout-ms'] ?? 15_000);
  if (!(timeoutMs >= 1 && timeoutMs <= LONGEST_MS))
    return misuse(`--timeout-ms must be a number from 1 to ${LONGEST_MS}`);
  const { status, text } = await check(files, { ...values, timeoutMs });
  return status === 2 && !values.json ? complaint(text) : answer(text, status);
}

async function runGenerate([file, ...others]: string[], values: Values): Promise<Result> {
  const { out, int64, 'include-path': includePaths } = values;
  if (file === undefined || others.length > 0) return misuse('generate takes one file');
  if (out === undefined) return misuse('generate needs --out, the module to write');
  if (int64 !== undefined && int64 !== 'bigint' && int64 !== 'string')
    return misuse('--int64 must be bigint or string');
  try {
    return answer(`Wrote ${(await generate(file, out, { int64, includePaths })).join(' and ')}`);
  } catch (error) {
    if (error instanceof MillpondError) return complaint(error.message);
    throw error;
  }
}

async function runSchema(files: string[]): Promise<Result> {
  return files.length === 0 ? answer(asJson(await configSchema())) : misuse('schema takes no file');
}

const COMMANDS = new Map([
  ['check', { run: runCheck, options: ['offline', 'types', 'json', 'timeout-ms'] }],
  ['generate', { run: runGenerate, options: ['out', 'int64', 'include-path'] }],
  ['schema', { run: runSchema, options: ['json'] }],
]);

async function run(): Promise<Result> {
  let parsed;
  try {
    parsed = parseArgs({ options: OPTIONS, allowPositionals: true });
  } catch (error) {
    return misuse(messageOf(error));
  }
  const { values, positionals } = parsed;
  const [name, ...files] = positionals;
  if (values.help) return answer(USAGE);
  if (values.version) return answer(createRequire(import.meta.url)('../../package.json').version);
  if (name === undefined) return misuse('name a command');
  const command = COMMANDS.get(name);
  if (command === undefined) return misuse(`${quote(name)} is not a command`);
  const stray = Object.keys(values).find((option) => !command.options.includes(option));
  return stray === undefined ? command.run(files, values) : misuse(`${name} has no option --${stray}`);
}

const { status, text, stream } = await run();
// A custom monitor's module may have started timers. A reader that has gone, as `head` does, is no failure.
stream.on('error', () => {}).write(`${text}\n`, () => process.exit(status));
