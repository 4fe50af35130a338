/** An item's place in a ring. An item has one for each ring that it may be in at the same time. */
export class Link<Item> {
  readonly item: Item;
  ring: Ring<Item> | undefined = undefined;
  previous: Link<Item> = this;
  next: Link<Item> = this;

  constructor(item: Item) {
    this.item = item;
  }

  /** Leaves its ring, if it is in one. */
  remove(): void {
    const { ring, previous, next } = this;
    if (ring === undefined) return;
    if (ring.first === this) ring.first = next === this ? undefined : next;
    ring.size--;
    previous.next = next;
    next.previous = previous;
    this.ring = undefined;
    this.previous = this.next = this;
  }
}

/** A circular list, for taking turns. Everything takes constant time, which the front of a `Set` does not. */
export class Ring<Item> {
  first: Link<Item> | undefined = undefined;
  size = 0;

  /** Adds a link at the back, out of any other ring. One that is here already keeps its place. */
  add(link: Link<Item>): void {
    if (link.ring === this) return;
    link.remove();
    const first = (this.first ??= link);
    link.ring = this;
    link.previous = first.previous;
    link.next = first;
    first.previous.next = link;
    first.previous = link;
    this.size++;
  }

  /** Gives the first link of a ring that is not empty, and sends it to the back. */
  rotate(): Link<Item> {
    const link = this.first as Link<Item>;
    this.first = link.next;
    return link;
  }
}
