#!/usr/bin/env node
import { createRequire } from 'node:module';
import { parseArgs } from 'node:util';
import { hasCode, messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import { LONGEST_MS } from '../base/time.js';
import { type Config, loadConfig } from '../services/config.js';
import { configSchema } from '../services/schema.js';
import { checkService } from './check.js';
import { formatTable, isWell } from './table.js';

const USAGE = `Usage: millpond check FILE [--json] [--timeout-ms MS]
       millpond schema

check   Validates a config file, connects to every service and node in it,
        and prints the time taken, or the cause and a hint.
schema  Prints the JSON Schema of the config file.

  --json           Print the result as JSON
  --timeout-ms MS  Give up on a service after this long (default 15000)
  -h, --help       Print this text
  -v, --version    Print the version

Exit status: 0 healthy, 1 something is unreachable, 2 bad file or usage.`;

const OPTIONS = {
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

async function check(file: string, timeoutMs: number, json = false): Promise<Result> {
  let config: Config;
  try {
    config = await loadConfig(file, {});
  } catch (error) {
    if (!hasCode(error, 'INVALID_CONFIG')) throw error;
    const { code, message } = error;
    return json ? answer(asJson({ ok: false, error: { code, message } }), 2) : complaint(message);
  }
  const services = await Promise.all(config.services.map((service) => checkService(service, timeoutMs)));
  const ok = services.every(isWell);
  return answer(json ? asJson({ ok, services }) : formatTable(services), ok ? 0 : 1);
}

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
  if (files.length !== 1) return misuse('check takes one file');
  const timeoutMs = Number(values['timeout-ms']);
  if (!(timeoutMs >= 1 && timeoutMs <= LONGEST_MS))
    return misuse(`--timeout-ms must be a number from 1 to ${LONGEST_MS}`);
  return check(files[0] as string, timeoutMs, values.json);
}

const { status, text, stream } = await run();
// A custom monitor's module may have started timers. A reader that has gone, as `head` does, is no failure.
stream.on('error', () => {}).write(`${text}\n`, () => process.exit(status));
