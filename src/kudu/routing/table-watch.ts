import { later, now, type Timer } from '../../base/time.js';
import type { Operation } from '../../driver/operation.js';
import { isAlterTableDone } from '../messages/catalog.js';
import { getTableLocations } from '../messages/locations.js';
import { ifDropped } from '../messages/refusals.js';
import { RangeCheck } from './range-check.js';
import type { Table } from './table.js';
import type { Tables } from './tables.js';

const CHECK_MS = 750;
/** With very many tables or tablets, checks are spread out so that they cost the master no more. */
const MS_PER_TABLE = 4;
const MS_PER_TABLET = 10;
/** A tablet with one replica has no lead to lose. */
const UNREPLICATED_LOCATIONS_MS = 60_000;
/** How long a table is watched after its last use: briefly, until it has shown that it is used again after a pause. */
const FIRST_WATCH_MS = 5000;
const LATER_WATCH_MS = 60_000;
const KEEP_UNUSED_MS = 600_000;
/** A check that is this late shows that the process was frozen. */
const FROZEN_MS = 2000;

/**
 * Keeps one version of a table up to date in the background, since no tablet server tells of an added column or a new name.
 * Once the table is out of use the watch is dormant, and the next call asks the master first.
 */
export class TableWatch {
  readonly table: Table;
  readonly rangeCheck = new RangeCheck(() => this.#run((task) => this.#hasOtherTablets(task)));
  state: 'active' | 'dormant' | 'stopped' = 'active';
  readonly #tables: Tables;
  /** A version of the table that the master had fully applied before our last look began. */
  #version: number | undefined = undefined;
  #isUsed = false;
  #usedAt = now();
  /** When the check under way or the pause before the next will have ended, by the clock that also counts a machine's sleep. */
  #dueAt = 0;
  #watchMs = FIRST_WATCH_MS;
  #locatedAt = now();
  #timer: Timer | undefined = undefined;

  constructor(tables: Tables, table: Table) {
    this.#tables = tables;
    this.table = table;
    this.#schedule();
  }

  /** Notes that a call uses the table, and says whether what is known of it is recent. */
  use(): boolean {
    this.#isUsed = true;
    // After a freeze, calls can come before the timers that are overdue.
    if (this.state === 'active' && Date.now() > this.#dueAt + FROZEN_MS) this.#sleep();
    return this.state === 'active';
  }

  /** Makes a dormant watch active. */
  wake(): void {
    if (this.state !== 'dormant') return;
    this.state = 'active';
    this.#usedAt = now();
    this.#watchMs = LATER_WATCH_MS;
    this.#schedule();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.state = 'stopped';
  }

  #schedule(): void {
    if (this.state !== 'active') return;
    const delayMs = Math.max(CHECK_MS, MS_PER_TABLE * this.#tables.size);
    this.#dueAt = Date.now() + delayMs;
    this.#setTimer(delayMs, () => this.#tick());
  }

  #setTimer(delayMs: number, work: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = later(delayMs, work);
  }

  #tick(): void {
    if (this.#isUsed) this.#usedAt = now();
    this.#isUsed = false;
    if (now() - this.#usedAt > this.#watchMs || Date.now() > this.#dueAt + FROZEN_MS) return this.#sleep();
    this.#dueAt = Date.now() + this.#tables.servers.silenceMs;
    // If no master answers, calls go on with what is known.
    const next = (): void => this.#schedule();
    this.#run((task) => this.#check(task)).then(next, next);
  }

  #sleep(): void {
    const { name } = this.table;
    this.state = 'dormant';
    this.#tables.schemas.forget(name);
    this.#setTimer(KEEP_UNUSED_MS, () => this.#tables.forget(name));
  }

  async #check(task: Operation): Promise<void> {
    const { servers, schemas } = this.#tables;
    const { name, schema, tablets } = this.table;
    const state = await servers.askMaster(task, isAlterTableDone(schema.id)).catch(ifDropped);
    this.rangeCheck.masterIsSilent = false;
    // A replica that has lost the lead still answers reads, so only the master can tell us of that.
    const locationsLastMs = schema.replicas > 1 ? MS_PER_TABLET * tablets.size : UNREPLICATED_LOCATIONS_MS;
    if (now() - this.#locatedAt > locationsLastMs) await this.#hasOtherTablets(task);
    if (state !== undefined && state.version === this.#version) return;
    await schemas.fresh(name, task);
    if (state?.done) this.#version = state.version;
  }

  async #hasOtherTablets(task: Operation): Promise<boolean> {
    const { table } = this;
    const locations = await this.#tables.servers.askMaster(task, getTableLocations(table.schema.id)).catch(ifDropped);
    this.#locatedAt = now();
    if (locations === undefined || !table.hasTablets(locations)) {
      this.#version = undefined;
      return true;
    }
    this.#tables.relocate(table, locations);
    return false;
  }

  #run<Result>(work: (task: Operation) => Promise<Result>): Promise<Result> {
    const { background, silenceMs } = this.#tables.servers;
    return background.run(silenceMs, work, 'high');
  }
}
