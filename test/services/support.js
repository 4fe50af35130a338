import { dirname, sep } from 'node:path';
import { expect } from 'vitest';
import { closeAll, loadConfig } from '../../src/services/config.js';
import { sourcesOf } from '../../src/services/layers.js';
import { saved } from '../monitor/support.js';
import { failureOf } from '../support/common.js';

/** Each service's checked settings, by name. Nothing connects. */
export async function settingsIn(config, env = {}, types) {
  const { services } = await loadConfig(sourcesOf(config), { env, types });
  await closeAll(services, 0);
  return Object.fromEntries(services.map(({ name, settings }) => [name, settings]));
}

export const settingsOf = (content, env, types) => settingsIn(saved({ f: content }), env, types);

/** The problems that a promise rejects with, one a line, with paths relative to the folder of `file`. */
export async function problemsFrom(promise, file) {
  const error = await failureOf(promise);
  expect(error.code).toBe('INVALID_CONFIG');
  return error.message
    .replaceAll(dirname(file) + sep, '')
    .split('\n  ')
    .slice(1);
}

/** The problems of a file named `f`. */
export function problemsOf(content, env, types) {
  const file = saved({ f: content });
  return problemsFrom(settingsIn(file, env, types), file);
}
