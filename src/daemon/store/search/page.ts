/** A message's place in the order that all nodes share. */
export type SortKey = [stamp: number, log: string];

export interface Hit {
  position: number;
  key: SortKey;
}

/** Collects the messages that are nearest to the start of a page, from messages that are offered in any order. */
export class Page {
  /** Once the page is full, only a message that comes before this one can still get on it. */
  edge: SortKey;
  /** Every message on the page comes after this one. */
  readonly from: SortKey;
  #hits: Hit[] = [];
  #sorted = 0;

  constructor(
    readonly limit: number,
    readonly forward: boolean,
    from: SortKey | undefined,
  ) {
    const end = forward ? Number.POSITIVE_INFINITY : Number.NEGATIVE_INFINITY;
    this.from = from ?? [-end, ""];
    this.edge = [end, ""];
  }

  /** Takes things that are listed from old to new, and returns them in the page's direction. */
  inOrder<Item>(items: Item[]): Item[] {
    return this.forward ? items : items.toReversed();
  }

  wants(key: SortKey): boolean {
    return this.#compare(key, this.edge) < 0;
  }

  add(hit: Hit): void {
    this.#hits.push(hit);
    // Sorting only now and then keeps the cost of each hit constant.
    if (this.#hits.length >= Math.max(this.limit, this.#sorted * 1.25)) this.hits();
  }

  /** Returns the messages in order, each once. */
  hits(): Hit[] {
    this.#hits = this.#hits
      .sort((a, b) => this.#compare(a.key, b.key))
      .filter((hit, index, all) => hit.position !== all[index - 1]?.position)
      .slice(0, this.limit);
    this.#sorted = this.#hits.length;
    this.edge = this.#hits[this.limit - 1]?.key ?? this.edge;
    return this.#hits;
  }

  #compare(a: SortKey, b: SortKey): number {
    const order = a[0] - b[0] || Number(a[1] > b[1]) - Number(a[1] < b[1]);
    return this.forward ? order : -order;
  }
}
