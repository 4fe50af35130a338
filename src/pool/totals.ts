import type { PoolStats } from './types.js';

/** The figures that only ever go up. */
export const TOTALS = [
  'borrows',
  'created',
  'destroyed',
  'invalid',
  'timeouts',
  'refused',
  'connectFailures',
  'leaks',
] as const;

/** The figures that add up over many pools. */
export const USAGE = [...TOTALS, 'size', 'idle', 'active', 'leases', 'overdue', 'waiting', 'creating'] as const;

export function sum<Key extends keyof PoolStats>(
  keys: readonly Key[],
  parts: readonly Partial<Record<Key, number>>[],
): Record<Key, number> {
  const sums = {} as Record<Key, number>;
  for (const key of keys) sums[key] = parts.reduce<number>((total, part) => total + (part[key] ?? 0), 0);
  return sums;
}
