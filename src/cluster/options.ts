import type { AddressRules } from '../base/address.js';
import { type Spec, type Table, withDefaults } from '../base/spec.js';
import { POOL_OPTIONS, type PoolSettings } from '../pool/options.js';

/** A node with bounds of its own. */
export interface NodeOptions extends Partial<Pick<PoolSettings, 'min' | 'max' | 'minIdle' | 'maxIdle'>> {
  address: string;
}

/** Nodes as a list, or as one comma-separated string. */
export type Nodes = string | readonly (string | NodeOptions)[];

/** The option that lists nodes. It is read as `NodeOptions[]`. */
export function nodesSpec(rules: AddressRules, help: string): Spec {
  const { min, max, minIdle, maxIdle } = POOL_OPTIONS;
  const none = { min: undefined, max: undefined, minIdle: undefined, maxIdle: undefined };
  const fields: Table = {
    address: { kind: 'address', ...rules, required: true, help: 'host:port' },
    ...withDefaults({ min, max, minIdle, maxIdle }, none),
  };
  return {
    kind: 'list',
    nonEmpty: true,
    required: true,
    help,
    items: { kind: 'object', shorthand: 'address', fields, help },
  };
}

export const CLUSTER_NODES = nodesSpec({ opaque: true, dns: true }, 'The addresses to connect to');

/** The settings of one node's pool. A bound of its own wins over the shared one on the other side. */
export function settingsFor({ address: _address, ...own }: NodeOptions, shared: PoolSettings): PoolSettings {
  const settings = { ...shared, ...own };
  if (own.min === undefined) settings.min = Math.min(settings.min, settings.max);
  else settings.max = Math.max(settings.min, settings.max);
  if (own.minIdle === undefined) settings.minIdle = Math.min(settings.minIdle, settings.maxIdle);
  else settings.maxIdle = Math.max(settings.minIdle, settings.maxIdle);
  return settings;
}
