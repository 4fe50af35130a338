// One file as it was written, with names not yet resolved.
import type { Field, Member } from './schema.js';

/** A use of a name. */
export interface Mention {
  readonly kind: 'name';
  readonly name: string;
  readonly line: number;
}

export type TypeNode =
  | Mention
  | { readonly kind: 'list' | 'set'; readonly element: TypeNode; readonly line: number }
  | { readonly kind: 'map'; readonly key: TypeNode; readonly value: TypeNode; readonly line: number };

export type ValueNode =
  | Mention
  | ({ readonly line: number } & (
      | { readonly kind: 'integer'; readonly value: bigint }
      | { readonly kind: 'double'; readonly value: number }
      | { readonly kind: 'text'; readonly value: string }
      | { readonly kind: 'list'; readonly items: readonly ValueNode[] }
      | { readonly kind: 'map'; readonly entries: readonly (readonly [ValueNode, ValueNode])[] }
    ));

export interface Declared {
  readonly name: string;
  readonly line: number;
  readonly doc: string | undefined;
}

export interface FieldNode extends Declared {
  readonly id: number;
  readonly presence: Field['presence'];
  readonly type: TypeNode;
  readonly default: ValueNode | undefined;
}

export interface MethodNode extends Declared {
  readonly oneway: boolean;
  readonly returns: TypeNode | undefined;
  readonly parameters: readonly FieldNode[];
  readonly throws: readonly FieldNode[];
}

export type DefinitionNode = Declared &
  (
    | { readonly kind: 'typedef'; readonly type: TypeNode }
    | { readonly kind: 'const'; readonly type: TypeNode; readonly value: ValueNode }
    | { readonly kind: 'enum'; readonly members: ReadonlyMap<string, Member>; readonly values: ReadonlySet<number> }
    | { readonly kind: 'struct' | 'union' | 'exception'; readonly fields: readonly FieldNode[] }
    | { readonly kind: 'service'; readonly extends: Mention | undefined; readonly methods: readonly MethodNode[] }
  );

export interface Document {
  readonly includes: { readonly path: string; readonly line: number }[];
  readonly definitions: DefinitionNode[];
}
