import { limits } from "../../limits.js";
import { type Body, bodySchema, type FrameOf } from "../../protocol/wire/frames.js";
import type { Neighbour, Neighbours } from "./neighbour.js";

/** Nodes from this one to another, both included. */
export type Path = readonly string[];
export type BodyListener = (body: Body, back: Path, data: Buffer | undefined) => void;

const floodsRemembered = 8192;
/** Askers retry, so a relay may drop rather than queue without end. */
const mostBacklogBytes = limits.linkBacklogBytes / 4;

/** Questions and answers between nodes that need not be neighbours. It promises no delivery. */
export class Relay {
  readonly #seen = new Set<string>();
  readonly #listeners: BodyListener[] = [];
  #floods = 0;

  constructor(
    private readonly node: string,
    private readonly start: string,
    private readonly neighbours: Neighbours,
  ) {}

  listen(listener: BodyListener): void {
    this.#listeners.push(listener);
  }

  /** To every node that can be reached. Each learns the way back. */
  flood(body: Body): void {
    const id = `${this.start}.${++this.#floods}`;
    this.#spread({ t: "flood", id, path: [this.node], hops: limits.relayHops, body });
  }

  send(path: Path, body: Body, data?: Buffer): void {
    this.#pass(path[1], { t: "routed", path: [...path], body, ...(data && { data }) });
  }

  onFlood(from: Neighbour, frame: FrameOf<"flood">): void {
    if (frame.path.at(-1) !== from.node || frame.path.includes(this.node) || this.#seen.has(frame.id)) return;
    if (frame.path.length > limits.relayHops) return;
    this.#seen.add(frame.id);
    for (const oldest of this.#seen) {
      if (this.#seen.size <= floodsRemembered) break;
      this.#seen.delete(oldest);
    }
    const path = [...frame.path, this.node];
    if (frame.hops > 1) this.#spread({ ...frame, path, hops: frame.hops - 1 });
    this.#deliver(frame.body, path, undefined);
  }

  onRouted(from: Neighbour, frame: FrameOf<"routed">): void {
    const at = frame.path.indexOf(this.node);
    if (frame.path[at - 1] !== from.node) return;
    if (at === frame.path.length - 1) this.#deliver(frame.body, frame.path, frame.data);
    else this.#pass(frame.path[at + 1], frame);
  }

  #spread(frame: FrameOf<"flood">): void {
    for (const node of this.neighbours.keys()) if (!frame.path.includes(node)) this.#pass(node, frame);
  }

  #pass(node: string | undefined, frame: FrameOf<"flood" | "routed">): void {
    const sink = node === undefined ? undefined : this.neighbours.get(node)?.sink;
    if (sink && sink.backlogBytes < mostBacklogBytes) sink.send(frame);
  }

  #deliver(raw: unknown, path: Path, data: Buffer | undefined): void {
    const body = bodySchema.safeParse(raw);
    if (!body.success) return;
    const back = path.toReversed();
    for (const listener of this.#listeners) listener(body.data, back, data);
  }
}
