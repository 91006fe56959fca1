import type { FrameSink } from "../src/daemon/replication/environment.js";
import { encodeFrame, FrameReader } from "../src/protocol/wire/codec.js";
import type { Body, Frame } from "../src/protocol/wire/frames.js";
import type { SimCluster } from "./cluster.js";
import type { SimNode } from "./node.js";
import type { SimProcess } from "./process.js";

const maxRedialMs = 5000;

/** A node knows when its own link refuses a digest for a neighbour, and tries again. Any other body can vanish. */
function mayVanish(frame: Frame): boolean {
  if (frame.t !== "flood" && frame.t !== "routed") return false;
  const { t } = frame.body as Body;
  return t.startsWith("state-") && !(t === "state-digest" && frame.path.length === 2);
}

/** One node's end of a link. It stays up until that node notices that the link has broken. */
export class LinkEnd implements FrameSink {
  backlogBytes = 0;
  readonly #process: SimProcess;
  readonly #reader = new FrameReader();
  #outgoing: Buffer[] = [];
  #sending = false;

  constructor(
    readonly link: SimLink,
    readonly node: SimNode,
    readonly peer: SimNode,
    private readonly cluster: SimCluster,
  ) {
    this.#process = node.process;
  }

  get up(): boolean {
    return this.node.links.get(this.peer) === this;
  }

  get remote(): LinkEnd {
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
    if (this.cluster.scheduler.now < this.node.dropsBodiesUntil && mayVanish(frame)) return;
    const { released } = this.cluster;
    const bytes = encodeFrame(frame, !released.has(this.node.name) && !released.has(this.peer.name));
    this.cluster.checker?.onSent(this, frame);
    this.node.sentBytes += bytes.length;
    this.backlogBytes += bytes.length;
    if (this.cluster.carry)
      this.cluster.carry(this.node, this.peer, bytes.length, () => this.remote.#receive(bytes));
    else {
      this.#outgoing.push(bytes);
      this.#transmit();
    }
  }

  /** Delivers the queued bytes after a delay. Like a real stream, it sometimes splits them in the middle of a frame. */
  #transmit(): void {
    if (this.#sending || this.#outgoing.length === 0) return;
    this.#sending = true;
    const { random, scheduler, maxHopMs } = this.cluster;
    const all = Buffer.concat(this.#outgoing);
    const cut = random.chance(0.15) ? random.int(1, all.length) : all.length;
    this.#outgoing = cut < all.length ? [all.subarray(cut)] : [];
    const arrive = () => {
      const stalledMs = this.link.stalledUntil - scheduler.now;
      if (this.link.broken) return;
      if (stalledMs > 0.001) return void scheduler.after(stalledMs, arrive);
      this.remote.#receive(all.subarray(0, cut));
      this.#sending = false;
      this.#transmit();
    };
    scheduler.after(random.logUniform(0.02, maxHopMs), arrive);
  }

  #receive(bytes: Buffer): void {
    this.#process.handle(() => {
      this.remote.backlogBytes -= bytes.length;
      if (!this.up) return;
      this.node.receivedBytes += bytes.length;
      this.#reader.push(bytes, (frame) => {
        this.cluster.checker?.onReceived(this, frame);
        this.node.replica.receive(this.peer.name, frame);
      });
    });
  }
}

export class SimLink {
  readonly ends: [LinkEnd, LinkEnd];
  broken = false;
  /** Bytes are held back until this time, but they are not lost. */
  stalledUntil = 0;

  constructor(
    one: SimNode,
    other: SimNode,
    private readonly cluster: SimCluster,
    private readonly onBroken: () => void,
  ) {
    this.ends = [new LinkEnd(this, one, other, cluster), new LinkEnd(this, other, one, cluster)];
    for (const end of this.ends) end.open();
  }

  /** Drops the bytes in flight. Each end notices after its own delay, which may last until the next link is up. */
  break(): void {
    if (this.broken) return;
    this.broken = true;
    const { scheduler, random } = this.cluster;
    for (const end of this.ends) scheduler.after(random.logUniform(0.1, 10_000), () => end.close());
    this.onBroken();
  }
}

/** Keeps two peers linked, by dialling again whenever their link breaks. */
export class SimDialler {
  link: SimLink | null = null;
  /** While this is true, dialling fails, as it does across a partition. */
  blocked = false;

  constructor(
    readonly one: SimNode,
    readonly other: SimNode,
    private readonly cluster: SimCluster,
  ) {
    this.#redial();
  }

  /** Replaces the link in mid-stream, as happens when a link moves from TCP to RDMA. */
  replace(): void {
    this.link?.break();
    this.#dial();
  }

  #dial(): void {
    if (this.link || this.blocked || !this.one.process.responsive || !this.other.process.responsive) return;
    this.link = new SimLink(this.one, this.other, this.cluster, () => {
      this.link = null;
      this.#redial();
    });
  }

  #redial(): void {
    this.cluster.scheduler.after(this.cluster.random.logUniform(20, maxRedialMs), () => {
      this.#dial();
      if (!this.link) this.#redial();
    });
  }
}
