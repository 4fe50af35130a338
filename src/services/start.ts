import { MillpondError, messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import type { Prepared } from './prepare.js';

/** A client's failure, under the name of its service. */
export function serviceError(name: string, what: string, error: unknown): MillpondError {
  const known = error instanceof MillpondError ? error : undefined;
  const why = messageOf(error).replace(`pool ${quote(name)}: `, '');
  const details = { ...(known as object), cause: known ? known.cause : error };
  return new MillpondError(known?.code ?? 'CONNECT_FAILED', `service ${quote(name)} ${what}: ${why}`, details);
}

/** A keyed pool has no key to connect with. */
export function connectsAtStart({ settings, kind }: Prepared): boolean {
  return !settings.lazy && kind.accessor !== 'keyedPool';
}

export async function start(service: Prepared): Promise<void> {
  try {
    if (connectsAtStart(service)) await service.client.start();
  } catch (error) {
    throw serviceError(service.name, 'cannot start', error);
  }
}
