import type { Catalog } from './routing/catalog.js';
import type { Router } from './routing/router.js';
import type { SqlPort } from './routing/sql-port.js';
import type { Sessions } from './write/sessions.js';

/** What a client's reads, writes and transactions all work with. */
export interface Context {
  readonly router: Router;
  readonly catalog: Catalog;
  readonly sqlPort: SqlPort;
  readonly sessions: Sessions;
}
