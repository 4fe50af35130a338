import type { Priority } from '../../base/options.js';
import { detached, nextTick } from '../../base/time.js';
import { branchAll } from '../../driver/branches.js';
import { type CancelListener, Operation } from '../../driver/operation.js';

/** How reads of one kind travel, alone and together. */
export interface ReadKind<Part, Result> {
  /** The most parts in one request. */
  readonly most: number;
  /** Parts of one group can share a request. One with no group travels alone. */
  groupOf(part: Part): unknown;
  one(operation: Operation, part: Part): Promise<Result>;
  /** A result for each part; or none, and each is then tried alone, so that one bad part fails one caller. */
  many(operation: Operation, parts: readonly Part[]): Promise<readonly Result[] | undefined>;
}

interface Member<Part, Result> {
  readonly operation: Operation;
  readonly part: Part;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

/** One request on behalf of several operations. It is cancelled when the last of them is. */
class MergedOperation extends Operation implements CancelListener {
  readonly #operations: readonly Operation[];
  #live: number;

  constructor(operations: readonly Operation[]) {
    super(operations[0]);
    this.#operations = operations;
    this.#live = operations.length;
    for (const operation of operations) operation.onCancel(this);
  }

  cancelled(reason: unknown): void {
    if (--this.#live === 0) this.cancel(reason);
  }

  remainingMs(): number {
    return this.#operations.reduce((longest, one) => (one.done ? longest : Math.max(longest, one.remainingMs())), 0);
  }

  override sent(node: string): void {
    for (const operation of this.#operations) operation.sent(node);
  }

  override requeued(error: unknown): void {
    for (const operation of this.#operations) operation.requeued(error);
  }
}

/** Merges the reads of one tick that have the same group and priority. No timer holds any back. */
export class Merger<Part, Result> {
  readonly #kind: ReadKind<Part, Result>;
  readonly #filling: Record<Priority, Map<unknown, Member<Part, Result>[]>> = {
    high: new Map(),
    normal: new Map(),
    low: new Map(),
  };
  #isScheduled = false;

  constructor(kind: ReadKind<Part, Result>) {
    this.#kind = kind;
  }

  read(operation: Operation, part: Part): Promise<Result> {
    const group = this.#kind.groupOf(part);
    if (group === undefined) return this.#kind.one(operation, part);
    return new Promise((resolve, reject) => {
      const groups = this.#filling[operation.priority ?? 'normal'];
      const member = { operation, part, resolve, reject };
      const members = groups.get(group);
      if (members === undefined) groups.set(group, [member]);
      else if (members.push(member) === this.#kind.most) {
        groups.delete(group);
        detached(() => this.#send(members));
      }
      if (this.#isScheduled) return;
      this.#isScheduled = true;
      detached(() => nextTick(this.#flush));
    });
  }

  /** One caller's many reads, which need not wait for others. One failure fails them all. */
  async readAll(operation: Operation, parts: readonly Part[]): Promise<Result[]> {
    const kind = this.#kind;
    const filling = new Map<unknown, number[]>();
    const requests: number[][] = [];
    parts.forEach((part, index) => {
      const group = kind.groupOf(part);
      const indexes = filling.get(group);
      if (group !== undefined && indexes !== undefined && indexes.length < kind.most) indexes.push(index);
      else filling.set(group, (requests[requests.length] = [index]));
    });
    const results: Result[] = Array.from({ length: parts.length });
    await branchAll(operation, requests, async (indexes, request) => {
      const some = indexes.map((index) => parts[index] as Part);
      const merged = some.length > 1 ? await kind.many(request, some) : undefined;
      const found = merged ?? (await branchAll(request, some, (part, one) => kind.one(one, part)));
      indexes.forEach((index, at) => (results[index] = found[at] as Result));
    });
    return results;
  }

  readonly #flush = (): void => {
    const { high, normal, low } = this.#filling;
    this.#isScheduled = false;
    for (const groups of [high, normal, low]) {
      for (const [group, members] of groups) {
        groups.delete(group);
        this.#send(members);
      }
    }
  };

  #send(members: readonly Member<Part, Result>[]): void {
    if (members.length === 1) return this.#sendEach(members);
    const merged = new MergedOperation(members.map(({ operation }) => operation));
    this.#kind
      .many(
        merged,
        members.map(({ part }) => part),
      )
      .then(
        (results) => {
          if (results === undefined) this.#sendEach(members);
          else members.forEach((member, index) => member.resolve(results[index] as Result));
        },
        (error) => members.forEach((member) => member.reject(error)),
      );
  }

  #sendEach(members: readonly Member<Part, Result>[]): void {
    for (const { operation, part, resolve, reject } of members) this.#kind.one(operation, part).then(resolve, reject);
  }
}
