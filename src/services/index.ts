import { MillpondError, messageOf } from '../base/errors.js';
import { checkOptions, isRecord } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { kindOf, quote, suggest } from '../base/text.js';
import type { Service } from '../driver/types.js';
import { Hub } from '../monitor/hub.js';
import { foldName } from '../monitor/words.js';
import { CLOSE_OPTIONS } from '../pool/options.js';
import { loadConfig, type Prepared } from './config.js';
import type { ServiceType } from './kinds.js';
import type { OpenOptions, Services, ServicesConfig } from './types.js';

export type { Alert, Health, Monitor, Monitoring, Monitors } from '../monitor/types.js';
export type * from './types.js';

const OPEN_OPTIONS: Table = {
  env: { kind: 'any', help: 'Where variables are looked up' },
  monitor: { kind: 'any', help: "Monitors in place of the file's" },
};
const MOST_NAMES_SHOWN = 50;

async function start({ name, client }: Prepared): Promise<void> {
  try {
    await client.start();
  } catch (error) {
    const known = error instanceof MillpondError ? error : undefined;
    const why = messageOf(error).replace(`pool ${quote(name)}: `, '');
    const details = { ...(known as object), cause: known ? known.cause : error };
    throw new MillpondError(known?.code ?? 'CONNECT_FAILED', `service ${quote(name)} cannot start: ${why}`, details);
  }
}

async function closeAll(services: readonly Prepared[], hub: Hub | undefined, timeoutMs: number): Promise<void> {
  if (hub !== undefined) hub.phase = 'closing';
  await Promise.all(services.map(({ client }) => client.close({ timeoutMs })));
  await hub?.close();
}

function servicesOf(services: readonly Prepared[], hub: Hub): Services {
  // Both spellings, so that the usual one costs a single look-up.
  const byName = new Map(
    services.flatMap((service) => [[service.name, service] as const, [foldName(service.name), service] as const]),
  );

  function find<Client extends Service>(name: string, type?: ServiceType): Client {
    const service = byName.get(name) ?? byName.get(foldName(String(name)));
    if (service !== undefined && service.type === (type ?? service.type)) return service.client as Client;
    if (service !== undefined)
      throw new MillpondError(
        'UNKNOWN_SERVICE',
        `service ${quote(service.name)} is of type ${service.type}, not ${type}`,
      );
    const names = services.map((known) => known.name);
    const more = names.length > MOST_NAMES_SHOWN ? ` and ${names.length - MOST_NAMES_SHOWN} more` : '';
    const known = `${names.slice(0, MOST_NAMES_SHOWN).map(quote).join(', ')}${more}`;
    throw new MillpondError(
      'UNKNOWN_SERVICE',
      `no service is named ${quote(String(name))} (there are ${known})${suggest(String(name), names)}`,
    );
  }

  const close: Services['close'] = async (options = {}) =>
    closeAll(services, hub, checkOptions<{ timeoutMs: number }>('services.close', CLOSE_OPTIONS, options).timeoutMs);

  return {
    thrift: (name) => find(name, 'thrift'),
    kudu: (name) => find(name, 'kudu'),
    griddb: (name) => find(name, 'griddb'),
    get: (name) => find(name),
    stats: () => services.map(({ client }) => client.stats()),
    monitoring: hub,
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}

/**
 * Opens the services of a YAML or JSON file, or of the same object, side by side.
 * If one that is not `lazy` cannot start, the error names it and nothing is left open.
 */
export async function openServices(
  config: string | URL | ServicesConfig,
  options: OpenOptions = {},
): Promise<Services> {
  const { env, monitor } = checkOptions<OpenOptions>('openServices', OPEN_OPTIONS, options);
  if (env !== undefined && !isRecord(env))
    throw new MillpondError('INVALID_OPTION', `openServices: env: must be an object, not ${kindOf(env)}`);
  const { services, monitors } = await loadConfig(config, { env, monitor });
  let hub: Hub | undefined;
  try {
    hub = await Hub.start(
      services.map(({ name, lazy, client }) => ({ name, lazy, pool: client })),
      monitors,
      'starting',
    );
    await Promise.all(services.filter(({ lazy }) => !lazy).map(start));
  } catch (error) {
    await closeAll(services, hub, 0);
    throw error;
  }
  hub.phase = 'running';
  return servicesOf(services, hub);
}
