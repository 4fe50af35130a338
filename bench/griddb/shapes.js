// The rows that are timed. Each client gets them in its own form: millpond as objects, the addon as arrays.
const START_MS = Date.UTC(2026, 0, 1);

/** Rows that differ only in their key. */
function fixed(columns, rest) {
  const template = Object.fromEntries(Object.keys(columns).map((name, at) => [name, rest[at - 1]]));
  return { columns, object: (id) => ({ ...template, id }), array: (id) => [id, ...rest] };
}

function wide(size, every) {
  const rest = Array.from({ length: size - 1 }, (_, at) => (at % every ? null : at % 4 ? at + 0.5 : `text ${at}`));
  const columns = { id: 'int64', ...Object.fromEntries(rest.map((_, at) => [`c${at}`, at % 4 ? 'double' : 'string'])) };
  const shape = fixed(columns, rest);
  const given = Object.fromEntries(Object.entries(shape.object(0)).filter(([, value]) => value !== null));
  return { ...shape, object: (id) => ({ ...given, id }) };
}

export const SHAPES = {
  reading: () => ({
    columns: { id: 'int64', time: 'timestamp', value: 'double', label: 'string' },
    object: (id) => ({ id, time: new Date(START_MS + id), value: id / 2, label: 'temperature' }),
    array: (id) => [id, new Date(START_MS + id), id / 2, 'temperature'],
  }),
  foreign: (size) => fixed({ id: 'int64', text: 'string' }, ['é水я🌊'.repeat(size / 5)]),
  blob: (size) => fixed({ id: 'int64', data: 'binary' }, [Buffer.alloc(size, 'blob')]),
  wide: (size) => wide(size, 1),
  sparse: (size) => wide(size, 10),
};
