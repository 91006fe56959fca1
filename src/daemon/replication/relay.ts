import { limits } from "../../limits.js";
import { type Body, bodySchema, type FrameOf } from "../../protocol/wire/frames.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";

/** The nodes on the way from this node to another, including both ends. */
export type Path = readonly string[];
export type BodyListener = (body: Body, returnPath: Path, data: Buffer | undefined) => void;
export interface LinkListener {
  up(peer: LinkedPeer): void;
  down(peer: LinkedPeer): void;
}

const maxSeenFloods = 8192;
/** A link with this much backlog is sent no relayed frames. Dropping them is safe, because senders retry. */
const maxBacklogBytes = limits.linkBacklogBytes / 4;

/** Carries requests and answers between nodes that need not have a direct link. Delivery is not guaranteed. */
export class Relay {
  readonly #seenFloods = new Set<string>();
  readonly #listeners: BodyListener[] = [];
  readonly #linkListeners: LinkListener[] = [];
  #floodCount = 0;

  constructor(
    private readonly node: string,
    private readonly start: string,
    private readonly peers: LinkedPeers,
  ) {}

  listen(listener: BodyListener): void {
    this.#listeners.push(listener);
  }

  watchLinks(listener: LinkListener): void {
    this.#linkListeners.push(listener);
  }

  onLinkUp(peer: LinkedPeer): void {
    for (const listener of this.#linkListeners) listener.up(peer);
  }

  onLinkDown(peer: LinkedPeer): void {
    for (const listener of this.#linkListeners) listener.down(peer);
  }

  /** Sends to every node that can be reached. Each of them learns a path back to this node. */
  flood(body: Body): void {
    const id = `${this.start}.${++this.#floodCount}`;
    this.#broadcast({ t: "flood", id, path: [this.node], hops: limits.relayHops, body });
  }

  /** Returns whether the first link of the path took the body. */
  send(path: Path, body: Body, data?: Buffer): boolean {
    return this.#sendTo(path[1], { t: "routed", path: [...path], body, ...(data && { data }) });
  }

  onFlood(from: LinkedPeer, frame: FrameOf<"flood">): void {
    if (frame.path.at(-1) !== from.node || frame.path.includes(this.node) || this.#seenFloods.has(frame.id))
      return;
    if (frame.path.length > limits.relayHops) return;
    this.#seenFloods.add(frame.id);
    for (const oldest of this.#seenFloods) {
      if (this.#seenFloods.size <= maxSeenFloods) break;
      this.#seenFloods.delete(oldest);
    }
    const path = [...frame.path, this.node];
    if (frame.hops > 1) this.#broadcast({ ...frame, path, hops: frame.hops - 1 });
    this.#deliver(frame.body, path, undefined);
  }

  onRouted(from: LinkedPeer, frame: FrameOf<"routed">): void {
    const index = frame.path.indexOf(this.node);
    if (frame.path[index - 1] !== from.node) return;
    if (index === frame.path.length - 1) this.#deliver(frame.body, frame.path, frame.data);
    else this.#sendTo(frame.path[index + 1], frame);
  }

  #broadcast(frame: FrameOf<"flood">): void {
    for (const node of this.peers.keys()) if (!frame.path.includes(node)) this.#sendTo(node, frame);
  }

  #sendTo(node: string | undefined, frame: FrameOf<"flood" | "routed">): boolean {
    const sink = node === undefined ? undefined : this.peers.get(node)?.sink;
    if (!sink || sink.backlogBytes >= maxBacklogBytes) return false;
    sink.send(frame);
    return true;
  }

  #deliver(raw: unknown, path: Path, data: Buffer | undefined): void {
    const body = bodySchema.safeParse(raw);
    if (!body.success) return;
    const returnPath = path.toReversed();
    for (const listener of this.#listeners) listener(body.data, returnPath, data);
  }
}
