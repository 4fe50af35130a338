import { dirname, sep } from 'node:path';
import { expect, vi } from 'vitest';
import { loadConfig } from '../../src/services/config.js';
import { KINDS } from '../../src/services/kinds.js';
import { saved } from '../monitor/support.js';

/** The options that each service's driver is given, by name. Nothing connects. */
export async function settingsIn(file, env = {}) {
  const spies = Object.values(KINDS).map((kind) => vi.spyOn(kind, 'connect'));
  try {
    const { services } = await loadConfig(file, { env });
    await Promise.all(services.map(({ client }) => client.close()));
    const given = spies.flatMap((spy) => spy.mock.calls.flat());
    const optionsOf = (name) => given.find(({ pool }) => pool.name === name);
    return Object.fromEntries(services.map(({ name, lazy }) => [name, { ...optionsOf(name), lazy }]));
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

export const settingsOf = (content, env) => settingsIn(saved({ f: content }), env);

/** The problems of a file named `f`, one a line. */
export async function problemsOf(content, env) {
  const file = saved({ f: content });
  const error = await settingsIn(file, env).catch((thrown) => thrown);
  expect(error.code).toBe('INVALID_CONFIG');
  return error.message
    .replaceAll(dirname(file) + sep, '')
    .split('\n  ')
    .slice(1);
}
