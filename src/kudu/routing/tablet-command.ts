import type { Connection } from '../connection/connection.js';
import { type Cure, Refusal } from '../messages/refusals.js';
import { LeaderCommand } from './leader-command.js';
import type { Tablet } from './table.js';
import type { Tables } from './tables.js';

/** A command for a tablet's leader. */
export abstract class TabletCommand<Result> extends LeaderCommand<Result> {
  protected readonly tables: Tables;
  readonly tablet: Tablet;

  constructor(tables: Tables, tablet: Tablet) {
    super(tables.servers, tablet);
    this.tables = tables;
    this.tablet = tablet;
  }

  protected override routeTo(node: string | undefined): string {
    const { table, gone } = this.tablet;
    if (gone) throw new Refusal('UNKNOWN_TABLE', `${table.layout.subject}, or a range of it, was dropped`, 'look');
    return super.routeTo(node);
  }

  protected override apply(cure: Cure): void {
    if (cure === 'move') this.tables.locate(this.tablet);
    if (cure === 'token') this.tables.renewToken(this.tablet.table);
  }
}

/** A `TabletCommand` whose every attempt is one function. */
export class TabletCall<Result> extends TabletCommand<Result> {
  readonly attempt: (connection: Connection) => Promise<Result>;

  constructor(tables: Tables, tablet: Tablet, attempt: (connection: Connection) => Promise<Result>) {
    super(tables, tablet);
    this.attempt = attempt;
  }
}
