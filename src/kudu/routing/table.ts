import { quote } from '../../base/text.js';
import type { Int64Mode } from '../../rows/int64.js';
import { Layout } from '../../rows/layout.js';
import type { KuduColumn } from '../wire/cells.js';
import { RowDecoder, type Selection } from '../wire/row-decoder.js';
import type { TabletLocation } from '../messages/locations.js';
import { projectionFields } from '../messages/scan.js';
import type { TableSchema } from '../messages/schema.js';
import type { Session, Target } from '../messages/session.js';
import { writeSchema } from '../messages/write.js';
import { Partitions } from './partitions.js';
import type { Quorum } from './servers.js';

const MOST_PROJECTIONS = 256;

/** Some columns of a table: how to ask for them, and how to read them. */
export interface Projection {
  readonly fields: Uint8Array;
  readonly decoder: RowDecoder;
}

export class Tablet implements Quorum, Target {
  readonly table: Table;
  readonly session: Session;
  readonly name: string;
  readonly id: Uint8Array;
  nodes: readonly string[] = [];
  node: string | undefined = undefined;
  /** The leader that the master last named. */
  leader: string | undefined = undefined;
  /** The master says that it was dropped, alone or with its table. */
  gone = false;

  constructor(table: Table, session: Session, name: string) {
    this.table = table;
    this.session = session;
    this.name = name;
    this.id = new TextEncoder().encode(name);
  }

  get token(): Uint8Array | undefined {
    return this.session.needsTokens ? this.table.token : undefined;
  }
}

/** One version of a table: its columns and its tablets. Only the token and the tablets' whereabouts change. */
export class Table {
  readonly name: string;
  readonly schema: TableSchema;
  readonly layout: Layout<KuduColumn>;
  /** Differs from `layout` where the server numbers the rows, so that an insert leaves out the key's last column. */
  readonly insertLayout: Layout<KuduColumn>;
  readonly writeSchema: Uint8Array;
  readonly partitions: Partitions<Tablet>;
  readonly tablets = new Map<string, Tablet>();
  readonly keyIndexes: readonly number[];
  token: Uint8Array | undefined;
  /** Its servers have KUDU-3564. */
  dropsListedValues = false;
  readonly #int64: Int64Mode;
  readonly #projections = new Map<string, Projection>();
  #whole: Projection | undefined;
  #forLookUp: Projection | undefined;

  constructor(name: string, schema: TableSchema, locations: TabletLocation[], session: Session, int64: Int64Mode) {
    const { columns, keyCount } = schema;
    const subject = `table ${quote(name)}`;
    this.name = name;
    this.schema = schema;
    this.layout = new Layout(subject, columns, keyCount);
    this.insertLayout = columns[keyCount - 1]?.autoIncrementing
      ? new Layout(subject, columns, keyCount - 1)
      : this.layout;
    this.keyIndexes = [...columns.keys()].slice(0, keyCount);
    this.writeSchema = writeSchema(columns, keyCount);
    this.#int64 = int64;
    for (const { id } of locations) this.tablets.set(id, new Tablet(this, session, id));
    this.partitions = new Partitions(schema, locations, ({ id }) => this.tablets.get(id) as Tablet);
  }

  get whole(): Projection {
    const { columns } = this.layout;
    return (this.#whole ??= this.#select({ shown: columns, sent: columns }));
  }

  /** All but the key. Each column that a server reads from disk costs it a whole block. */
  get forLookUp(): Projection {
    const { columns, keyCount } = this.layout;
    return (this.#forLookUp ??= this.#select({ shown: columns, sent: columns.slice(keyCount) }));
  }

  /** The columns at `indexes`, of which users see the first `shown`. */
  projection(indexes: readonly number[], shown: number): Projection {
    const key = `${shown}:${indexes.join()}`;
    let projection = this.#projections.get(key);
    if (projection === undefined) {
      const sent = indexes.map((index) => this.layout.columns[index] as KuduColumn);
      if (this.#projections.size === MOST_PROJECTIONS) this.#projections.clear();
      this.#projections.set(key, (projection = this.#select({ shown: sent.slice(0, shown), sent })));
    }
    return projection;
  }

  /** Whether these are exactly its tablets. */
  hasTablets(locations: readonly TabletLocation[]): boolean {
    return locations.length === this.tablets.size && locations.every(({ id }) => this.tablets.has(id));
  }

  #select({ shown, sent }: Omit<Selection, 'key'>): Projection {
    const { subject, columns, keyCount } = this.layout;
    const decoder = new RowDecoder(subject, { shown, sent, key: columns.slice(0, keyCount) }, this.#int64);
    return { fields: projectionFields(sent), decoder };
  }
}
