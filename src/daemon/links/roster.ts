import type { Logger } from "pino";
import { limits } from "../../limits.js";
import { type Frame, protocolVersions } from "../../protocol/wire/frames.js";
import { escapeControls } from "../../text/display.js";
import { untilNextTickMs } from "./heartbeat.js";
import type { Ending, Hello, Link } from "./link.js";

/** The link in use to a node. */
export interface Member {
  readonly node: string;
  readonly link: Link;
  readonly hello: Hello;
  readonly since: number;
  readonly upAt: number;
  /** The peer has taken this link too. */
  confirmed: boolean;
  notice: { text: string; at: number } | null;
}

export interface RosterEvents {
  up(member: Member): void;
  confirmed(member: Member): void;
  down(member: Member, ending: Ending): void;
  frame(node: string, frame: Frame): void;
}

/** How long the holder of a name gets to show that it is alive. */
const challengeMs = 3000;
const replaced = "Another link between the two nodes is in use.";

function namesakes(node: string, where: string): string {
  return `Two live nodes are both named ${node} (a duplicate name), ${where}. Give one of them another --name.`;
}

/** Both ends rank two links alike: RDMA first, then the lower dialler's, then the dialler's newer one. */
function outranks(link: Link, hello: Hello, old: Member): boolean {
  if (link.wire.transport !== old.link.wire.transport) return link.wire.transport === "rdma";
  const dialler = link.dialled ? link.ownHello : hello;
  const oldDialler = old.link.dialled ? old.link.ownHello : old.hello;
  return dialler.node === oldDialler.node
    ? dialler.serial > oldDialler.serial
    : dialler.node < oldDialler.node;
}

/** Keeps one link to each node, and finds the ones that have gone silent. */
export class Roster {
  readonly #members = new Map<string, Member>();
  #ticker: NodeJS.Timeout | undefined;
  #closed: string | null = null;

  constructor(
    private readonly log: Logger,
    private readonly events: RosterEvents,
  ) {}

  get members(): Member[] {
    return [...this.#members.values()];
  }

  get(node: string | null): Member | undefined {
    return node === null ? undefined : this.#members.get(node);
  }

  /** Takes the link into use, or closes it. Returns why it was refused; null also if a better one is in use. */
  async admit(link: Link, hello: Hello): Promise<string | null> {
    const refusal = this.#refusal(link, hello) ?? (await this.#challenge(link, hello)) ?? this.#closed;
    if (refusal) {
      link.close(refusal);
      return refusal;
    }
    if (link.ending) return link.ending.quiet ? null : link.ending.reason;
    const old = this.#members.get(hello.node);
    if (old?.hello.start === hello.start && !outranks(link, hello, old)) link.close(replaced, true);
    else {
      old?.link.close(replaced, true);
      this.#add(link, hello);
    }
    return null;
  }

  close(reason: string): Promise<unknown> {
    this.#closed = reason;
    const links = this.members.map(({ link }) => link);
    for (const link of links) link.close(reason);
    return Promise.all(links.map(({ released }) => released));
  }

  #refusal(link: Link, hello: Hello): string | null {
    const own = link.ownHello;
    if (hello.node === own.node) return namesakes(own.node, "and they have reached each other");
    if (Math.min(hello.newest, protocolVersions.newest) < Math.max(hello.oldest, protocolVersions.oldest)) {
      const speaks = ({ node, release, oldest, newest }: Hello) =>
        `${node} (${escapeControls(release)}) speaks ${oldest} to ${newest}`;
      return `The nodes share no protocol version: ${speaks(own)}, and ${speaks(hello)}. Upgrade the older one.`;
    }
    if (this.#members.size >= limits.links && !this.#members.has(hello.node)) {
      return `${own.node} has ${limits.links} links, which is the limit. Add a hub.`;
    }
    return null;
  }

  /** A new start under a linked name is a reboot if the old link is dead, and a duplicate if it answers. */
  async #challenge(link: Link, { node, start }: Hello): Promise<string | null> {
    for (let old = this.get(node); old && old.hello.start !== start; old = this.get(node)) {
      if ((await old.link.ping(challengeMs)) === null) {
        old.link.drop(`${node} has restarted.`);
        continue;
      }
      const text = namesakes(node, `on ${old.link.wire.remote.host} and ${link.wire.remote.host}`);
      old.notice = { text, at: performance.now() };
      old.link.send({ t: "notice", text });
      return text;
    }
    return null;
  }

  #add(link: Link, hello: Hello): void {
    const { node } = hello;
    const times = { since: Date.now(), upAt: performance.now() };
    const member: Member = { node, link, hello, ...times, confirmed: false, notice: null };
    this.#members.set(node, member);
    if (!this.#ticker) this.#planTick();
    this.events.up(member);
    link.open(
      (frame) => {
        if (!member.confirmed) this.#confirm(member);
        if (frame.t === "notice") member.notice = { text: escapeControls(frame.text), at: performance.now() };
        else this.events.frame(node, frame);
      },
      (ending) => this.#remove(member, ending),
    );
  }

  #confirm(member: Member): void {
    const { node, link } = member;
    const { transport, device } = link.wire;
    member.confirmed = true;
    this.log.info({ event: "link-up", peer: node, transport, address: link.where, device }, "Link up");
    this.events.confirmed(member);
  }

  #remove(member: Member, ending: Ending): void {
    this.#members.delete(member.node);
    if (this.#members.size === 0) {
      clearTimeout(this.#ticker);
      this.#ticker = undefined;
    }
    if (member.confirmed && !ending.quiet && !this.#closed) {
      this.log.warn({ event: "link-down", peer: member.node, reason: ending.reason }, "Link down");
    }
    this.events.down(member, ending);
  }

  #planTick(): void {
    this.#ticker = setTimeout(() => this.#tick(), untilNextTickMs(Date.now()));
  }

  #tick(): void {
    this.#planTick();
    for (const { node, link } of this.#members.values()) {
      if (!link.heartbeat.tick()) {
        link.drop(
          `${node} went silent and missed its heartbeats: it is frozen or down, or the cable is out.`,
        );
      }
    }
  }
}
