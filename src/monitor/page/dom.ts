// Whatever the process sends reaches the document through `textContent` alone.

export function find<Found extends HTMLElement = HTMLElement>(selector: string, root: ParentNode = document): Found {
  return root.querySelector(selector) as Found;
}

export function fromTemplate(name: string): HTMLElement {
  return find<HTMLTemplateElement>(`#${name}-template`).content.firstElementChild?.cloneNode(true) as HTMLElement;
}

/** Leaves unchanged text alone, so that a selection in it survives. */
export function setText(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Sets the text of the first element of each class. */
export function fill(root: HTMLElement, texts: Record<string, string>): void {
  for (const [name, text] of Object.entries(texts)) setText(find(`.${name}`, root), text);
}

/** Makes these the parent's children, in order. The one with the focus is never moved, since it would lose it. */
export function arrange(parent: HTMLElement, children: readonly HTMLElement[]): void {
  const wanted = new Set<Element>(children);
  for (const child of Array.from(parent.children)) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Brings a map of views in line with a list of items, and returns each item with its view. */
export function reconcile<Item, View>(
  views: Map<string, View>,
  items: readonly Item[],
  keyOf: (item: Item) => string,
  create: (item: Item) => View,
  destroy?: (view: View) => void,
): [Item, View][] {
  const before = new Map(views);
  views.clear();
  const pairs = items.map((item): [Item, View] => {
    const view = before.get(keyOf(item)) ?? create(item);
    before.delete(keyOf(item));
    views.set(keyOf(item), view);
    return [item, view];
  });
  for (const view of before.values()) destroy?.(view);
  return pairs;
}
