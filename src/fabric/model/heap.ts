export interface Timed {
  dueNs: number;
  /** Where the item is in its heap. Only the heap changes it. */
  heapIndex: number;
}

/** A binary heap whose first item is the one that is due soonest. */
export class Heap<T extends Timed> {
  readonly #items: T[] = [];

  get first(): T | undefined {
    return this.#items.length > 0 ? this.#items[0] : undefined;
  }

  add(item: T): void {
    item.heapIndex = this.#items.push(item) - 1;
    if (item.heapIndex > 0) this.update(item);
  }

  removeFirst(): void {
    const last = this.#items.pop();
    if (!last || this.#items.length === 0) return;
    last.heapIndex = 0;
    this.update(last);
  }

  /** Call this after changing the time of an item that is in the heap. */
  update(item: T): void {
    const items = this.#items;
    let at = item.heapIndex;
    for (
      let parent = (at - 1) >> 1;
      at > 0 && (items[parent] as T).dueNs > item.dueNs;
      parent = (at - 1) >> 1
    )
      at = this.#move(parent, at);
    for (let child = 2 * at + 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && (items[child + 1] as T).dueNs < (items[child] as T).dueNs) child++;
      if ((items[child] as T).dueNs >= item.dueNs) break;
      at = this.#move(child, at);
    }
    items[at] = item;
    item.heapIndex = at;
  }

  #move(from: number, to: number): number {
    const item = this.#items[from] as T;
    this.#items[to] = item;
    item.heapIndex = to;
    return from;
  }
}
