import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../base/errors.js';
import type { KeyPath, Problem } from '../base/options.js';

const MOST_BYTES = 1024 * 1024;

/** A problem, with its line if it is in a file. */
export interface ConfigProblem extends Problem {
  readonly line?: number | undefined;
}

/** A config as plain values, and the way back from a key to its line. */
export interface Parsed {
  value: unknown;
  problems: ConfigProblem[];
  /** The problems leave no value worth checking. */
  broken: boolean;
  lineOf(path: KeyPath): number | undefined;
}

function unreadable(message: string): Parsed {
  return { value: undefined, problems: [{ path: [], message }], broken: true, lineOf: () => undefined };
}

/** Reads a YAML or JSON file. */
export async function readConfigFile(file: string): Promise<Parsed> {
  let text: string;
  try {
    const bytes = await buffer(createReadStream(file, { end: MOST_BYTES }));
    if (bytes.length > MOST_BYTES) return unreadable(`is larger than ${MOST_BYTES / 2 ** 20} MiB`);
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    return unreadable(
      error instanceof TypeError ? 'is not UTF-8 text; save it as UTF-8' : `cannot be read: ${messageOf(error)}`,
    );
  }
  if (text.includes('\0')) return unreadable('is not UTF-8 text; save it as UTF-8');
  return (await import('./yaml.js')).parseYaml(text);
}
