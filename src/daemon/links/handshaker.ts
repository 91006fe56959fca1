import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatHostPort } from "../../text/host-port.js";
import type { Security } from "../config/settings.js";
import { shakeAsDialler, shakeAsListener, strangerOn } from "./handshake.js";
import { type Hello, Link } from "./link.js";
import type { Roster } from "./roster.js";
import type { Wire } from "./wire.js";

/** Who answered, and why no link came of it. */
export type Meeting = { self: true } | { self: false; node: string; refusal: string | null };

export interface HandshakerOptions {
  security(): Security;
  hello(): Hello;
}

/** Larger than any MTU, so that a path which drops full packets fails now, and `auto` falls back. */
const padding = Buffer.alloc(5000);
const refusalsKept = 8;
const refusalKeptMs = 60_000;

export function holdsKey(security: Security, key: Buffer | null): boolean {
  return security.mode !== "key" || security.keys.some((held) => key?.equals(held));
}

/** Turns wires into links, within the limits on unfinished handshakes. */
export class Handshaker {
  /** By address, oldest first. */
  readonly #pending = new Map<string, Set<Wire>>();
  #pendingCount = 0;
  readonly #refusals = new Map<string, number>();

  constructor(
    private readonly roster: Roster,
    private readonly options: HandshakerOptions,
    private readonly log: Logger,
  ) {}

  /** Why callers were turned away in the last minute. */
  get refusals(): string[] {
    for (const [text, at] of this.#refusals)
      if (performance.now() - at > refusalKeptMs) this.#refusals.delete(text);
    return [...this.#refusals.keys()].map((text) => `A caller was refused. ${text}`);
  }

  /** Rejects with the cause if the other side never said who it is. */
  async leave(wire: Wire): Promise<Meeting> {
    return (await this.#meet(wire, true)) as Meeting;
  }

  arrive(wire: Wire): void {
    const { host } = wire.remote;
    const wires = this.#pending.get(host) ?? new Set();
    // The oldest makes way, so that idle strangers cannot keep a real peer out.
    if (wires.size >= limits.handshakesPerAddress) this.#evict(wires);
    else if (this.#pendingCount >= limits.handshakes) {
      this.#evict([...this.#pending.values()].reduce((most, next) => (next.size > most.size ? next : most)));
    }
    this.#pending.set(host, wires.add(wire));
    this.#pendingCount++;
    this.#meet(wire, false)
      .then((meeting) => meeting && !meeting.self && meeting.refusal && this.refused(meeting.refusal))
      .catch((error: unknown) => this.refused(messageOf(error)))
      .finally(() => this.#settle(wire));
  }

  /** Each cause is logged once a minute, and few of them, so that a stranger cannot fill the log. */
  refused(text: string): void {
    if (this.refusals.length >= refusalsKept || this.#refusals.has(text)) return;
    this.#refusals.set(text, performance.now());
    this.log.warn({ event: "refused", reason: text }, "Refused a caller");
  }

  #evict(wires: Set<Wire>): void {
    const [oldest] = wires;
    oldest?.stream.destroy();
    if (oldest) this.#settle(oldest);
  }

  #settle(wire: Wire): void {
    const wires = this.#pending.get(wire.remote.host);
    if (wires?.delete(wire)) this.#pendingCount--;
    if (wires?.size === 0) this.#pending.delete(wire.remote.host);
  }

  async #meet(wire: Wire, dialled: boolean): Promise<Meeting | null> {
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<never>((_, reject) => {
      const late = dialled
        ? strangerOn(formatHostPort(wire.remote))
        : `${wire.remote.host} did not finish its handshake within ${limits.handshakeMs / 1000} s.`;
      timer = setTimeout(() => reject(new Error(late)), limits.handshakeMs);
    });
    let greeted: [Link, Hello] | null = null;
    try {
      greeted = await Promise.race([this.#greet(wire, dialled), deadline]);
    } finally {
      clearTimeout(timer);
      if (!greeted) hangUp(wire);
    }
    if (!greeted) return null;
    const [link, hello] = greeted;
    if (hello.start === link.ownHello.start) {
      link.close("This node has reached itself.", true);
      return { self: true };
    }
    if (!holdsKey(this.options.security(), link.key)) link.close("The link's key was removed.");
    return { self: false, node: hello.node, refusal: await this.roster.admit(link, hello) };
  }

  async #greet(wire: Wire, dialled: boolean): Promise<[Link, Hello] | null> {
    const secured = await (dialled ? shakeAsDialler : shakeAsListener)(wire, this.options.security());
    if (!secured) return null;
    const hello = { ...this.options.hello(), ...(wire.transport === "rdma" && { data: padding }) };
    const link = new Link(wire, secured, dialled, hello);
    return [link, await link.greeted];
  }
}

/** A turn later, so that the last bytes, which tell the other side what was wrong, get out. */
function hangUp({ stream }: Wire): void {
  setImmediate(() => stream.destroy());
}
