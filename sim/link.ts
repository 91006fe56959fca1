import type { FrameSink } from "../src/daemon/replication/environment.js";
import { encodeFrame, FrameReader } from "../src/protocol/wire/codec.js";
import type { Frame } from "../src/protocol/wire/frames.js";
import type { SimNode } from "./node.js";
import type { Process } from "./process.js";
import type { World } from "./world.js";

/** One side of a link. It is up from when its node hears of the link until it hears of the break. */
export class End implements FrameSink {
  backlogBytes = 0;
  readonly #process: Process;
  readonly #reader = new FrameReader();
  #outgoing: Buffer[] = [];
  #sending = false;

  constructor(
    readonly link: Link,
    readonly node: SimNode,
    readonly peer: SimNode,
    private readonly world: World,
  ) {
    this.#process = node.process;
  }

  get up(): boolean {
    return this.node.links.get(this.peer) === this;
  }

  get far(): End {
    return this.link.ends[this.link.ends[0] === this ? 1 : 0];
  }

  open(): void {
    this.#process.handle(() => {
      this.node.links.set(this.peer, this);
      this.node.replica.linkUp(this.peer.name, this);
    });
  }

  close(): void {
    this.#process.handle(() => {
      if (!this.up) return;
      this.node.links.delete(this.peer);
      this.node.replica.linkDown(this.peer.name);
    });
  }

  send(frame: Frame): void {
    if (this.link.broken) return;
    const bytes = encodeFrame(frame);
    this.world.witness?.onSent(this, frame);
    this.node.sentBytes += bytes.length;
    this.backlogBytes += bytes.length;
    this.#outgoing.push(bytes);
    this.#transmit();
  }

  /** Carries what has gathered as a byte stream, cut anywhere. */
  #transmit(): void {
    if (this.#sending || this.#outgoing.length === 0) return;
    this.#sending = true;
    const { random, timeline, slowestHopMs } = this.world;
    const all = Buffer.concat(this.#outgoing);
    const cut = random.chance(0.15) ? random.int(1, all.length) : all.length;
    this.#outgoing = cut < all.length ? [all.subarray(cut)] : [];
    const arrive = () => {
      const stalledMs = this.link.stalledUntil - timeline.now;
      if (this.link.broken) return;
      if (stalledMs > 0.001) return void timeline.after(stalledMs, arrive);
      this.far.#receive(all.subarray(0, cut));
      this.#sending = false;
      this.#transmit();
    };
    timeline.after(random.scale(0.02, slowestHopMs), arrive);
  }

  #receive(bytes: Buffer): void {
    this.#process.handle(() => {
      this.far.backlogBytes -= bytes.length;
      if (!this.up) return;
      this.node.receivedBytes += bytes.length;
      this.#reader.push(bytes, (frame) => {
        this.world.witness?.onReceived(this, frame);
        this.node.replica.receive(this.peer.name, frame);
      });
    });
  }
}

export class Link {
  readonly ends: [End, End];
  broken = false;
  /** Nothing arrives before then, and nothing is lost. */
  stalledUntil = 0;

  constructor(
    one: SimNode,
    other: SimNode,
    private readonly world: World,
    private readonly onBroken: () => void,
  ) {
    this.ends = [new End(this, one, other, world), new End(this, other, one, world)];
    for (const end of this.ends) end.open();
  }

  /** Drops what is in flight. Each end finds out in its own time, perhaps only when the next link comes. */
  break(): void {
    if (this.broken) return;
    this.broken = true;
    const { timeline, random } = this.world;
    for (const end of this.ends) timeline.after(random.scale(0.1, 10_000), () => end.close());
    this.onBroken();
  }
}
