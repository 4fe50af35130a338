import { checkOptions } from '../base/options.js';
import { HOOKS } from '../pool/options.js';
import { KeyedCore } from './core.js';
import { KEYED_OPTIONS, type KeyedSettings } from './options.js';
import type { KeyedHooks, KeyedPool } from './types.js';

export interface KeyedPoolOptions<T> extends KeyedHooks<T>, Partial<KeyedSettings> {
  maxTotal: number;
}

/** Makes a pool for each key, such as a tenant, under one total. It opens nothing until a key is borrowed. */
export function createKeyedPool<T>(options: KeyedPoolOptions<T>): KeyedPool<T> {
  const table = { ...KEYED_OPTIONS, ...HOOKS };
  type Checked = KeyedSettings & KeyedHooks<T>;
  const { create, destroy, validate, reset, ...settings } = checkOptions<Checked>('createKeyedPool', table, options);
  return new KeyedCore(settings, { create, destroy, validate, reset });
}
