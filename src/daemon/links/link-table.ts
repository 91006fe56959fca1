import assert from "node:assert";
import type { Logger } from "pino";
import { limits } from "../../limits.js";
import { type Frame, protocolVersions } from "../../protocol/wire/frames.js";
import { escapeControls } from "../../text/display.js";
import { untilNextTickMs } from "./heartbeat.js";
import type { CloseInfo, Hello, Link } from "./link.js";

interface Row {
  node: string;
  link: Link;
  /** The peer's hello. */
  hello: Hello;
  /** When the link came up, by the wall clock. */
  since: number;
  /** When the link came up, by the monotonic clock. */
  upAt: number;
  /** Whether a frame has shown that the peer uses this link too. */
  confirmed: boolean;
  /** The latest warning about this link, for `peers` to show. */
  notice: { text: string; at: number } | null;
}

/** The link that is in use to a node. Only `LinkTable` changes it. */
export type ActiveLink = Readonly<Row>;

export interface LinkTableEvents {
  up(active: ActiveLink): void;
  confirmed(active: ActiveLink): void;
  down(active: ActiveLink, closeInfo: CloseInfo): void;
  frame(node: string, frame: Frame): void;
}

/** How long a linked node has to answer a ping when another daemon connects under its name. */
const livenessPingMs = 3000;
const replacedReason = "Another link between the two nodes is in use.";

function duplicateNameMessage(node: string, detail: string): string {
  return `Two live nodes are both named ${node} (a duplicate name), ${detail}. Give one of them a different --name.`;
}

/**
 * Whether a new link should replace the old one to the same daemon. Both ends must reach the same answer, so
 * RDMA wins over TCP, then the link dialled by the node with the lower name, then that node's newer link.
 */
function outranks(link: Link, hello: Hello, old: ActiveLink): boolean {
  if (link.connection.transport !== old.link.connection.transport)
    return link.connection.transport === "rdma";
  const dialler = link.dialled ? link.ownHello : hello;
  const oldDialler = old.link.dialled ? old.link.ownHello : old.hello;
  return dialler.node === oldDialler.node
    ? dialler.serial > oldDialler.serial
    : dialler.node < oldDialler.node;
}

/** Keeps one link to each node, and drops those that miss their heartbeats. */
export class LinkTable {
  readonly #byNode = new Map<string, Row>();
  #tickTimer: NodeJS.Timeout | undefined;
  #closeReason: string | null = null;

  constructor(
    private readonly logger: Logger,
    private readonly events: LinkTableEvents,
  ) {}

  get all(): ActiveLink[] {
    return [...this.#byNode.values()];
  }

  get(node: string | null): ActiveLink | undefined {
    return node === null ? undefined : this.#byNode.get(node);
  }

  /**
   * Puts the link into use, or closes it. Resolves with the reason if it was refused, and with null if the node
   * is linked, whether by this link or by a better one.
   */
  async admit(link: Link, hello: Hello): Promise<string | null> {
    const refusal =
      this.#findRefusal(link, hello) ?? (await this.#checkDuplicateName(link, hello)) ?? this.#closeReason;
    if (refusal) {
      link.close(refusal);
      return refusal;
    }
    if (link.closeInfo) return link.closeInfo.quiet ? null : link.closeInfo.reason;
    const old = this.#byNode.get(hello.node);
    if (old?.hello.start === hello.start && !outranks(link, hello, old)) link.close(replacedReason, true);
    else {
      old?.link.close(replacedReason, true);
      this.#add(link, hello);
    }
    return null;
  }

  close(reason: string): Promise<unknown> {
    this.#closeReason = reason;
    const links = this.all.map(({ link }) => link);
    for (const link of links) link.close(reason);
    return Promise.all(links.map(({ released }) => released));
  }

  #findRefusal(link: Link, hello: Hello): string | null {
    const own = link.ownHello;
    if (hello.node === own.node) return duplicateNameMessage(own.node, "and they have reached each other");
    if (Math.min(hello.newest, protocolVersions.newest) < Math.max(hello.oldest, protocolVersions.oldest)) {
      const speaks = ({ node, release, oldest, newest }: Hello) =>
        `${node} (${escapeControls(release)}) speaks ${oldest} to ${newest}`;
      return `The nodes share no protocol version: ${speaks(own)}, and ${speaks(hello)}. Upgrade the older one.`;
    }
    if (this.#byNode.size >= limits.links && !this.#byNode.has(hello.node)) {
      return `${own.node} has ${limits.links} links, which is the limit. Add another hub, and move some nodes to it.`;
    }
    return null;
  }

  /**
   * Another daemon has connected under a linked node's name. If the old link answers a ping, the name is a
   * duplicate and this returns the refusal. If it does not, the node has restarted and the old link is dropped.
   */
  async #checkDuplicateName(link: Link, { node, start }: Hello): Promise<string | null> {
    for (let old = this.#byNode.get(node); old && old.hello.start !== start; old = this.#byNode.get(node)) {
      if ((await old.link.ping(livenessPingMs)) === null) {
        old.link.drop(`${node} has restarted.`);
        continue;
      }
      const text = duplicateNameMessage(
        node,
        `on ${old.link.connection.remote.host} and ${link.connection.remote.host}`,
      );
      old.notice = { text, at: performance.now() };
      old.link.send({ t: "notice", text });
      return text;
    }
    return null;
  }

  #add(link: Link, hello: Hello): void {
    const { node } = hello;
    const times = { since: Date.now(), upAt: performance.now() };
    const active: Row = { node, link, hello, ...times, confirmed: false, notice: null };
    assert(!this.#byNode.has(node), "A node must have only one link in use.");
    this.#byNode.set(node, active);
    if (!this.#tickTimer) this.#scheduleTick();
    this.events.up(active);
    link.open(
      (frame) => {
        if (!active.confirmed) this.#confirm(active);
        if (frame.t === "notice") active.notice = { text: escapeControls(frame.text), at: performance.now() };
        else this.events.frame(node, frame);
      },
      (closeInfo) => this.#remove(active, closeInfo),
    );
  }

  #confirm(active: Row): void {
    const { node, link } = active;
    const { transport, device } = link.connection;
    active.confirmed = true;
    this.logger.info(
      { event: "link-up", peer: node, transport, address: link.remoteName, device },
      "Link up",
    );
    this.events.confirmed(active);
  }

  #remove(active: ActiveLink, closeInfo: CloseInfo): void {
    this.#byNode.delete(active.node);
    if (this.#byNode.size === 0) {
      clearTimeout(this.#tickTimer);
      this.#tickTimer = undefined;
    }
    if (active.confirmed && !closeInfo.quiet && !this.#closeReason) {
      this.logger.warn({ event: "link-down", peer: active.node, reason: closeInfo.reason }, "Link down");
    }
    this.events.down(active, closeInfo);
  }

  #scheduleTick(): void {
    this.#tickTimer = setTimeout(() => this.#tick(), untilNextTickMs(Date.now()));
  }

  #tick(): void {
    this.#scheduleTick();
    for (const { node, link } of this.#byNode.values()) {
      if (!link.heartbeat.tick()) {
        link.drop(
          `${node} went silent and missed its heartbeats. It is frozen or down, or its cable is unplugged.`,
        );
      }
    }
  }
}
