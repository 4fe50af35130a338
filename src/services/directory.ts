import { MillpondError } from '../base/errors.js';
import { quote, suggest } from '../base/text.js';
import { foldName } from '../monitor/words.js';
import type { Client, Kind } from './kinds.js';
import type { Prepared } from './prepare.js';

const MOST_NAMES_SHOWN = 50;

/** The services that run, by name. */
export class Directory {
  readonly services: readonly Prepared[];
  readonly #byName = new Map<string, Prepared>();

  constructor(services: readonly Prepared[]) {
    this.services = services;
    // Both spellings, so that the usual one costs a single look-up.
    for (const service of services) this.#byName.set(service.name, service).set(foldName(service.name), service);
  }

  find(name: string): Prepared | undefined {
    return this.#byName.get(name) ?? this.#byName.get(foldName(String(name)));
  }

  /** Throws `UNKNOWN_SERVICE` unless there is such a service, and it is reached by this accessor. */
  client<Wanted>(name: string, accessor?: Kind['accessor']): Wanted & Client {
    const service = this.find(name);
    if (service === undefined) throw this.#unknown(String(name));
    const right = service.kind.accessor;
    if (right === (accessor ?? right)) return service.client as Wanted & Client;
    const message = `service ${quote(service.name)} is of type ${service.type}: reach it by ${right}(), not ${accessor}()`;
    throw new MillpondError('UNKNOWN_SERVICE', message);
  }

  #unknown(name: string): MillpondError {
    const names = this.services.map((service) => service.name);
    const more = names.length > MOST_NAMES_SHOWN ? ` and ${names.length - MOST_NAMES_SHOWN} more` : '';
    const known = `${names.slice(0, MOST_NAMES_SHOWN).map(quote).join(', ')}${more}`;
    return new MillpondError(
      'UNKNOWN_SERVICE',
      `no service is named ${quote(name)} (there are ${known})${suggest(name, names)}`,
    );
  }
}
