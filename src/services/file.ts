import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../base/errors.js';
import type { KeyPath, Problem } from '../base/options.js';

const MOST_BYTES = 1024 * 1024;
export const MOST_DEPTH = 32;
export const TOO_DEEP = `nested more than ${MOST_DEPTH} deep`;

/** A problem, with its line if it is in a file. */
export interface FileProblem extends Problem {
  readonly line?: number | undefined;
}

/** A scalar without quotes that looks like a number or a boolean. What it is depends on the option that it is for. */
export class Bare {
  readonly text: string;
  readonly value: number | boolean;

  constructor(text: string, value: number | boolean) {
    this.text = text;
    this.value = value;
  }
}

/** A config as plain values, and the way back from a key to its line. A key with nothing after it is `undefined`. */
export interface Parsed {
  value: unknown;
  problems: FileProblem[];
  /** The problems leave no value worth checking. */
  broken: boolean;
  readonly lineOf: (path: KeyPath) => number | undefined;
}

/** A small file's text. The error says what is wrong, in words that follow the file's name. */
export async function readText(file: string): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: MOST_BYTES })).catch((error) => {
    // Node's message goes on to show the path, which may be a secret in the wrong place.
    throw new Error(`cannot be read: ${/^E[A-Z]+: [^,]+/.exec(messageOf(error))?.[0] ?? error.code}`);
  });
  if (bytes.length > MOST_BYTES) throw new Error(`is larger than ${MOST_BYTES / 2 ** 20} MiB`);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error('is not UTF-8 text; save it as UTF-8');
  return new TextDecoder().decode(bytes);
}

/** Reads a YAML or JSON file. */
export async function readConfigFile(file: string): Promise<Parsed> {
  let text: string;
  try {
    text = await readText(file);
  } catch (error) {
    return {
      value: undefined,
      problems: [{ path: [], message: messageOf(error) }],
      broken: true,
      lineOf: () => undefined,
    };
  }
  return (await import('./yaml.js')).parseYaml(text);
}
