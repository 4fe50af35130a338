import { hasCode, MillpondError } from '../../base/errors.js';
import { quote, suggest } from '../../base/text.js';
import { later, type Timer } from '../../base/time.js';
import { type Operation, pause } from '../../driver/operation.js';
import { SchemaCache } from '../../rows/schemas.js';
import { listTables } from '../messages/catalog.js';
import { getTableLocations, getTabletLocation } from '../messages/locations.js';
import { type Cure, cureFor, Refusal } from '../messages/refusals.js';
import { getTableSchema } from '../messages/schema.js';
import { Session } from '../messages/session.js';
import type { Attempt, Servers, Steering } from './servers.js';
import { Table, type Tablet } from './table.js';

/** No tablet server tells us of an added column or a renamed table, so the master is asked again after this long. */
const TRUST_MS = 10_000;
/** The longest that such a routine look holds up calls. If no master answers, they go on with what is known. */
const ROUTINE_LOOK_MS = 1000;
const KEEP_UNUSED_MS = 600_000;
/** The least time between two questions about one tablet. */
const LOCATE_PAUSE_MS = 50;

interface Entry {
  table: Table;
  timer: Timer;
  /** It left the cache by age alone: nothing says that it has changed. */
  aged: boolean;
}

/** What is known of tables, kept up to date, and the way of a request to a tablet. */
export class Tables {
  readonly schemas = new SchemaCache<Table>({
    fetch: (name, operation) => this.#fetch(name, operation),
    same: (old, fresh) => old === fresh,
    isStale: (error) => cureFor(error) === 'look',
  });
  readonly servers: Servers;
  readonly #session = new Session();
  readonly #entries = new Map<string, Entry>();
  #stopped = false;

  constructor(servers: Servers) {
    this.servers = servers;
  }

  /** Makes attempts on a tablet's replicas until one is served. */
  call<Result>(operation: Operation, tablet: Tablet, attempt: Attempt<Result>, own?: Steering): Promise<Result> {
    const route = (): string | undefined => {
      if (!tablet.gone) return own?.route();
      throw new Refusal('UNKNOWN_TABLE', `${tablet.table.layout.subject}, or a range of it, was dropped`, 'look');
    };
    const onTrouble = (cure: Cure): void => {
      this.#treat(tablet, cure);
      own?.onTrouble(cure);
    };
    return this.servers.askLeader(operation, tablet, attempt, { route, onTrouble });
  }

  /** Asks the master, in the background, where a tablet is. Meanwhile calls try its replicas in turn. */
  locate(tablet: Tablet): void {
    const { servers } = this;
    servers.background.singleFlight(tablet, servers.silenceMs, async (task) => {
      const location = await servers.askMaster(task, getTabletLocation(tablet.name));
      if (location === undefined) tablet.gone = true;
      else servers.update(tablet, location.nodes, location.leader);
      await pause(task, LOCATE_PAUSE_MS);
    });
  }

  /** Adds the nearest name to an `UNKNOWN_TABLE`. */
  async explain(operation: Operation, name: string, error: unknown): Promise<never> {
    if (!hasCode(error, 'UNKNOWN_TABLE')) throw error;
    this.forget(name);
    const others = (await this.servers.askMaster(operation, listTables())).filter((other) => other !== name);
    throw new MillpondError('UNKNOWN_TABLE', `there is no table ${quote(name)}${suggest(name, others)}`, {
      serverCode: error.serverCode,
    });
  }

  forget(name: string): void {
    clearTimeout(this.#entries.get(name)?.timer);
    this.#entries.delete(name);
    this.schemas.forget(name);
  }

  stop(): void {
    this.#stopped = true;
    for (const name of this.#entries.keys()) this.forget(name);
  }

  #treat(tablet: Tablet, cure: Cure): void {
    if (cure === 'move') return this.locate(tablet);
    if (cure !== 'token') return;
    const { servers } = this;
    const { table } = tablet;
    this.#session.needsTokens = true;
    servers.background.singleFlight(table, servers.silenceMs, async (task) => {
      const schema = await servers.askMaster(task, getTableSchema(table.name)).catch((error) => {
        if (!hasCode(error, 'UNKNOWN_TABLE')) throw error;
      });
      if (schema?.id === table.schema.id) table.token = schema.token;
      else for (const each of table.tablets.values()) each.gone = true;
    });
  }

  async #fetch(name: string, operation: Operation): Promise<Table> {
    const entry = this.#entries.get(name);
    if (!entry?.aged) return this.#keep(await this.#look(name, operation));
    const timeoutMs = Math.min(ROUTINE_LOOK_MS, operation.remainingMs() / 3);
    try {
      return this.#keep(await this.servers.background.run(timeoutMs, (task) => this.#look(name, task)));
    } catch (error) {
      const isOutage = hasCode(error, 'CALL_TIMEOUT') || cureFor(error) !== undefined;
      if (!isOutage) throw error;
      // A caller that met a sign of change needs the master's word, and gets it with the next look.
      return this.#keep(entry.table);
    }
  }

  async #look(name: string, operation: Operation): Promise<Table> {
    const { servers } = this;
    const schema = await servers
      .askMaster(operation, getTableSchema(name))
      .catch((error) => this.explain(operation, name, error));
    const locations = await servers.askMaster(operation, getTableLocations(schema.id)).catch((error) => {
      if (!hasCode(error, 'UNKNOWN_TABLE')) throw error;
    });
    // It was dropped between the two questions, and another may have taken its name.
    if (locations === undefined) return pause(operation, LOCATE_PAUSE_MS).then(() => this.#look(name, operation));
    const old = this.#entries.get(name)?.table;
    const table = old?.matches(schema, locations)
      ? old
      : new Table(name, schema, locations, this.#session, servers.settings.int64);
    table.token = schema.token;
    for (const { id, nodes, leader } of locations) servers.update(table.tablets.get(id) as Tablet, nodes, leader);
    servers.nodes.prune();
    return table;
  }

  #keep(table: Table): Table {
    const { name } = table;
    if (this.#stopped) return table;
    clearTimeout(this.#entries.get(name)?.timer);
    const age = (): void => {
      this.schemas.forget(name);
      entry.aged = true;
      entry.timer = later(KEEP_UNUSED_MS, () => this.forget(name));
    };
    const entry = { table, aged: false, timer: later(TRUST_MS, age) };
    this.#entries.set(name, entry);
    return table;
  }
}
