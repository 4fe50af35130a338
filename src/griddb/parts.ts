import type { Catalog } from './catalog.js';
import type { Router } from './router.js';
import type { Sessions } from './sessions.js';

/** What a client's reads, writes and transactions all work with. */
export interface Parts {
  readonly router: Router;
  readonly catalog: Catalog;
  readonly sessions: Sessions;
}
