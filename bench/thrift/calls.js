// The calls that the benchmark makes. Each gives its method, its arguments, and a test of the answer.
// `struct(type, fields)` makes a struct as the contender's users would: a generated class, or a plain object.
import { makeItems } from '../../test/thrift/values.js';

const echo = (text) => ({ method: 'echo', args: [text], isRight: (answer) => answer === text });

function depthOf(tree) {
  return tree.children.length === 0 ? 1 : 1 + depthOf(tree.children[0]);
}

export const CALLS = {
  add: () => ({ method: 'add', args: [20, 22], isRight: (sum) => sum === 42 }),
  echo: (size) => echo('x'.repeat(size)),
  echoForeign: (size) => echo('Größe 東京 я'.repeat(size / 10)),
  putItems: (size, struct) => ({
    method: 'putItems',
    args: [makeItems(size).map((item) => struct('Item', item))],
    isRight: (count) => count === size,
  }),
  getItems: (size) => ({ method: 'getItems', args: [size], isRight: (items) => items[size - 1].id === size - 1 }),
  putBlob: (size) => ({ method: 'putBlob', args: [Buffer.alloc(size, 'x')], isRight: (count) => count === size }),
  getBlob: (size) => ({ method: 'getBlob', args: [size], isRight: (blob) => blob.length === size }),
  mirrorMap(size, struct) {
    const items = Object.fromEntries(makeItems(size).map((item) => [`key ${item.id}`, struct('Item', item)]));
    return {
      method: 'mirror',
      args: [{ items }],
      isRight: (answer) => answer.items[`key ${size - 1}`].id === size - 1,
    };
  },
  // Most fields are absent, and one is empty.
  putSparse: (size) => ({
    method: 'putItems',
    args: [Array.from({ length: size }, (_, id) => ({ id, stamp: 2 ** 40 + id, tags: [] }))],
    isRight: (count) => count === size,
  }),
  mirrorTree(size, struct) {
    let tree = struct('Tree', { value: 0, children: [] });
    for (let value = 1; value < size; value++) tree = struct('Tree', { value, children: [tree] });
    return { method: 'mirror', args: [{ tree }], isRight: (answer) => depthOf(answer.tree) === size };
  },
};
