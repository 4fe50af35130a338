import { Observers } from '../base/events.js';
import { checkOptions } from '../base/options.js';
import { PoolCore } from './core.js';
import { HOOKS, POOL_OPTIONS, type PoolSettings } from './options.js';
import type { Hooks, Pool } from './types.js';

export interface PoolOptions<T> extends Hooks<T>, Partial<PoolSettings> {}

/** Makes a pool. It opens nothing until `start()` or the first borrow. */
export function createPool<T>(options: PoolOptions<T>): Pool<T> {
  const table = { ...POOL_OPTIONS, ...HOOKS };
  const { create, destroy, validate, reset, ...settings } = checkOptions<PoolSettings & Hooks<T>>(
    'createPool',
    table,
    options,
  );
  return new PoolCore(settings, { create, destroy, validate, reset }, new Observers(settings.name));
}
