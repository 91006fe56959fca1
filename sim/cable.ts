import { Link } from "./link.js";
import type { SimNode } from "./node.js";
import type { World } from "./world.js";

const longestRedialMs = 5000;

/** Two nodes that are peers. It dials again whenever their link breaks. */
export class Cable {
  link: Link | null = null;
  cut = false;

  constructor(
    readonly one: SimNode,
    readonly other: SimNode,
    private readonly world: World,
  ) {
    this.#redial();
  }

  /** A new link takes over in mid-stream, as when RDMA replaces TCP. */
  replace(): void {
    this.link?.break();
    this.#dial();
  }

  #dial(): void {
    if (this.link || this.cut || !this.one.process.responsive || !this.other.process.responsive) return;
    this.link = new Link(this.one, this.other, this.world, () => {
      this.link = null;
      this.#redial();
    });
  }

  #redial(): void {
    this.world.timeline.after(this.world.random.scale(20, longestRedialMs), () => {
      this.#dial();
      if (!this.link) this.#redial();
    });
  }
}
