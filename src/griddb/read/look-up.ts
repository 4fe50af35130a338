import type { Operation } from '../../driver/operation.js';
import type { Row } from '../../rows/types.js';
import type { Context } from '../context.js';
import { NO_SESSION, rowsRequest } from '../messages/rows.js';
import { Statement } from '../wire/frames.js';

/** Reads one row by its key. */
export function lookUp(
  { catalog, router }: Context,
  operation: Operation,
  name: string,
  key: unknown,
): Promise<Row | undefined> {
  return catalog.schemas.use(name, operation, (container) => {
    const block = container.key(key);
    return catalog.send(operation, container, (connection) => {
      const id = router.nextId();
      return connection.request(
        id,
        rowsRequest(Statement.getRow, id, container, NO_SESSION, block),
        container.readRow,
        operation,
      );
    });
  });
}
