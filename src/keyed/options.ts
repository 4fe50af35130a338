import type { Spec } from '../base/spec.js';
import { POOL_OPTIONS, type PoolSettings } from '../pool/options.js';

/** A pool's settings, for each key. There is no `min` or `minIdle`: no key is known before it is used. */
export interface KeyedSettings extends Omit<PoolSettings, 'min' | 'minIdle'> {
  /** Most connections of all keys together, counting those being opened or closed. */
  maxTotal: number;
}

const { min: _min, minIdle: _minIdle, ...PER_KEY } = POOL_OPTIONS;

export const KEYED_OPTIONS = {
  ...PER_KEY,
  maxTotal: { kind: 'integer', min: 1, required: true, help: 'Most connections of all keys together' },
} satisfies Record<keyof KeyedSettings, Spec>;

export function perKey({ maxTotal: _maxTotal, ...settings }: KeyedSettings): PoolSettings {
  return { ...settings, min: 0, minIdle: 0 };
}
