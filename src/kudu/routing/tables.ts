import { hasCode, MillpondError } from '../../base/errors.js';
import { quote, suggest } from '../../base/text.js';
import { type Operation, pause } from '../../driver/operation.js';
import { SchemaCache } from '../../rows/schemas.js';
import type { Connection } from '../connection/connection.js';
import { listTables } from '../messages/catalog.js';
import { getTableLocations, getTabletLocation, type TabletLocation } from '../messages/locations.js';
import { cureFor, ifDropped } from '../messages/refusals.js';
import { getTableSchema, type TableSchema } from '../messages/schema.js';
import { Session } from '../messages/session.js';
import type { Servers } from './servers.js';
import { Table, type Tablet } from './table.js';
import { TableWatch } from './table-watch.js';
import { TabletCall } from './tablet-command.js';

/** The longest that a call waits for a look at a table that was out of use. Then it goes on with what is known. */
const WAKING_LOOK_MS = 1000;
/** The least time between two questions about one tablet, or about a table that is changing. */
const PAUSE_MS = 50;
/** The first release that does not drop values from a list by the hash of the wrong range (KUDU-3564). */
const KEEPS_LISTED_VALUES = '1.17.1';

/** What is known of tables, kept up to date. */
export class Tables {
  readonly schemas = new SchemaCache<Table>({
    fetch: (name, operation) => this.#fetch(name, operation),
    same: (old, fresh) => old === fresh,
    isStale: (error) => cureFor(error) === 'look',
    hasExpired: (table) => this.#watches.get(table.name)?.use() === false,
  });
  readonly servers: Servers;
  readonly session = new Session();
  readonly #watches = new Map<string, TableWatch>();
  /** The look under way for each name. One that loses its place here began before a change of our own. */
  readonly #looks = new Map<string, Operation>();
  #stopped = false;

  constructor(servers: Servers) {
    this.servers = servers;
  }

  get size(): number {
    return this.#watches.size;
  }

  /** Makes attempts on a tablet's replicas until one is served. */
  call<Result>(
    operation: Operation,
    tablet: Tablet,
    attempt: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    return this.servers.executor.execute(operation, new TabletCall(this, tablet, attempt));
  }

  /** The table as the master has it now, never as it was known. */
  async latest(name: string, operation: Operation): Promise<Table> {
    if (this.#watches.get(name)?.use() === false) await this.schemas.fresh(name, operation);
    return this.schemas.fresh(name, operation);
  }

  /** Whether the table may have ranges that this version lacks, for a call that began when the cache's clock read `began`. */
  mayHaveNewRanges(table: Table, operation: Operation, began: number): boolean | Promise<boolean> {
    const known = this.schemas.peek(table.name);
    const watch = this.#watches.get(table.name);
    if (watch?.table !== table) return true;
    return known !== undefined && known.stamp > began ? false : watch.rangeCheck.hasChanged(operation);
  }

  /** Asks the master, in the background, where a tablet is. Meanwhile calls try its replicas in turn. */
  locate(tablet: Tablet): void {
    const { servers } = this;
    servers.background.singleFlight(tablet, servers.silenceMs, async (task) => {
      const location = await servers.askMaster(task, getTabletLocation(tablet.name));
      if (location === undefined) tablet.gone = true;
      else this.relocate(tablet.table, [location]);
      await pause(task, PAUSE_MS);
    });
  }

  /** Takes a master's word on where some of a table's tablets are. */
  relocate(table: Table, locations: readonly TabletLocation[]): void {
    for (const { id, nodes, leader } of locations) {
      const tablet = table.tablets.get(id) as Tablet;
      tablet.leader = leader;
      this.servers.update(tablet, nodes, leader);
    }
  }

  /** Fetches a table's token in the background, since a server has asked for one. */
  renewToken(table: Table): void {
    const { servers } = this;
    this.session.needsTokens = true;
    servers.background.singleFlight(table, servers.silenceMs, async (task) => {
      const schema = await servers.askMaster(task, getTableSchema(table.name)).catch(ifDropped);
      if (schema?.id === table.schema.id) table.token = schema.token;
      else for (const tablet of table.tablets.values()) tablet.gone = true;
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

  /** The next call with this name will wait for the master's word. */
  forget(name: string): void {
    this.#watches.get(name)?.stop();
    this.#watches.delete(name);
    this.#looks.delete(name);
    this.schemas.forget(name);
  }

  forgetAll(): void {
    for (const name of [...this.#watches.keys(), ...this.#looks.keys()]) this.forget(name);
  }

  stop(): void {
    this.#stopped = true;
    this.forgetAll();
  }

  async #fetch(name: string, operation: Operation): Promise<Table> {
    const watch = this.#watches.get(name);
    if (watch?.state !== 'dormant') return this.#look(name, operation);
    const timeoutMs = Math.min(WAKING_LOOK_MS, operation.remainingMs() / 3);
    try {
      return await this.servers.background.run(timeoutMs, (task) => this.#look(name, task), 'high');
    } catch (error) {
      const isOutage = hasCode(error, 'CALL_TIMEOUT') || cureFor(error) !== undefined;
      if (!isOutage) throw error;
      if (this.#watches.get(name) !== watch) return this.#look(name, operation);
      // A caller that met a sign of change needs the master's word, and gets it with the next look.
      watch.wake();
      return watch.table;
    }
  }

  async #look(name: string, operation: Operation): Promise<Table> {
    try {
      for (;;) {
        this.#looks.set(name, operation);
        const table = await this.#ask(name, operation);
        if (table !== undefined && this.#looks.has(name)) return this.#watch(table);
        await pause(operation, PAUSE_MS);
      }
    } finally {
      if (this.#looks.get(name) === operation) this.#looks.delete(name);
    }
  }

  /** Undefined if the table changed between the questions. */
  async #ask(name: string, operation: Operation): Promise<Table | undefined> {
    const { servers } = this;
    await servers.checkReleases(operation);
    const schema = await servers
      .askMaster(operation, getTableSchema(name))
      .catch((error) => this.explain(operation, name, error));
    const dropsListedValues = await this.#dropsListedValues(schema, operation);
    const locations = await servers.askMaster(operation, getTableLocations(schema.id)).catch(ifDropped);
    if (locations === undefined) return undefined;
    let table = this.#watches.get(name)?.table;
    try {
      if (table?.schema.fingerprint !== schema.fingerprint || !table.hasTablets(locations))
        table = new Table(name, schema, locations, this.session, servers.settings.int64);
    } catch (error) {
      if (cureFor(error) !== 'wait') throw error;
      operation.requeued(error);
      return undefined;
    }
    table.token = schema.token;
    table.dropsListedValues = dropsListedValues;
    this.relocate(table, locations);
    servers.nodes.prune();
    return table;
  }

  async #dropsListedValues({ customRanges, keyCount }: TableSchema, operation: Operation): Promise<boolean> {
    if (customRanges.length === 0 || keyCount === 1) return false;
    return (await this.servers.releases(operation)).before(KEEPS_LISTED_VALUES) !== undefined;
  }

  #watch(table: Table): Table {
    const watch = this.#watches.get(table.name);
    if (watch?.table === table) watch.wake();
    else if (!this.#stopped) {
      watch?.stop();
      this.#watches.set(table.name, new TableWatch(this, table));
    }
    return table;
  }
}
