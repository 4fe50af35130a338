import { loadThrift } from 'millpond/thrift';

export const { Hive } = await loadThrift(new URL('hive.thrift', import.meta.url));

/** HiveServer2 reports a failure as an ordinary reply, with a status above 1. */
function checked(reply) {
  if (reply.status.code > 1) throw new Error(reply.status.message ?? `status ${reply.status.code}`);
  return reply;
}

function rowsOf(page) {
  const columns = page.columns.flatMap(Object.values);
  const cell = ({ values, nulls }, row) => (nulls[row >> 3] & (1 << (row & 7)) ? null : values[row]);
  return (columns[0]?.values ?? []).map((_, row) => columns.map((column) => cell(column, row)));
}

/** Runs a statement in a session, and gives its rows as arrays. */
export async function query(client, session, statement) {
  const { operation } = checked(await client.ExecuteStatement({ session, statement }));
  const pages = [];
  while (operation.hasRows && pages.at(-1)?.length !== 0) {
    pages.push(rowsOf(checked(await client.FetchResults({ operation })).page));
  }
  await client.CloseOperation({ operation });
  return pages.flat();
}

/** The hooks of millpond's `session` option: each connection has a HiveServer2 session of its own. */
export default {
  open: async (connection) => checked(await connection.client(Hive).OpenSession({})).session,
  check: (connection, session) => query(connection.client(Hive), session, 'select 1'),
  close: (connection, session) => connection.client(Hive).CloseSession({ session }),
};
