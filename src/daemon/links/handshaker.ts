import assert from "node:assert";
import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatHostPort } from "../../text/host-port.js";
import type { Security } from "../config/settings.js";
import type { PeerConnection } from "./connection.js";
import { notRdmaChatMessage, secureIncoming, secureOutgoing } from "./handshake.js";
import { type Hello, Link } from "./link.js";
import type { LinkTable } from "./link-table.js";
import { PendingHandshakes } from "./pending-handshakes.js";

/** Who answered. `refusal` says why no link was made, and is null if the node is linked. */
export type HandshakeResult = { self: true } | { self: false; node: string; refusal: string | null };

export interface HandshakerOptions {
  security(): Security;
  hello(): Hello;
  /** Takes over an incoming connection whose preamble is that of a remote client. */
  acceptClient(connection: PeerConnection): void;
}

type Exchanged = [Link, Hello] | "client" | null;

/** Makes an RDMA hello larger than any MTU. A path that drops full packets then fails at once, and `auto` uses TCP. */
const padding = Buffer.alloc(5000);
const maxRefusals = 8;
const refusalKeptMs = 60_000;

export function acceptsKey(security: Security, key: Buffer | null): boolean {
  return security.mode !== "key" || security.keys.some((held) => key?.equals(held));
}

/** Turns connections into links, and limits how many incoming handshakes may be unfinished. */
export class Handshaker {
  readonly #pending = new PendingHandshakes(limits.handshakes, limits.handshakesPerAddress);
  /** When each recent reason for a refusal was logged. */
  readonly #refusals = new Map<string, number>();

  constructor(
    private readonly links: Pick<LinkTable, "admit">,
    private readonly options: HandshakerOptions,
    private readonly logger: Logger,
  ) {}

  /** Why incoming connections were refused in the last minute. */
  get refusals(): string[] {
    for (const [text, at] of this.#refusals)
      if (performance.now() - at > refusalKeptMs) this.#refusals.delete(text);
    return [...this.#refusals.keys()].map((text) => `An incoming connection was refused. ${text}`);
  }

  /** Shakes hands on a connection that this node dialled. Rejects with the cause if no hello arrives. */
  async connect(connection: PeerConnection): Promise<HandshakeResult> {
    const result = await this.#shakeHands(connection, true);
    assert(result, "Only an incoming connection can end without a hello or an error.");
    return result;
  }

  accept(connection: PeerConnection): void {
    this.#pending.add(connection);
    this.#shakeHands(connection, false)
      .then((result) => result && !result.self && result.refusal && this.recordRefusal(result.refusal))
      .catch((error: unknown) => this.recordRefusal(messageOf(error)))
      .finally(() => this.#pending.remove(connection));
  }

  /** Logs each reason once a minute, and only a few reasons, so that an outsider cannot fill the log. */
  recordRefusal(text: string): void {
    if (this.refusals.length >= maxRefusals || this.#refusals.has(text)) return;
    this.#refusals.set(text, performance.now());
    this.logger.warn({ event: "refused", reason: text }, "Refused an incoming connection");
  }

  async #shakeHands(connection: PeerConnection, dialled: boolean): Promise<HandshakeResult | null> {
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<never>((_, reject) => {
      const timeoutMessage = dialled
        ? notRdmaChatMessage(formatHostPort(connection.remote))
        : `${connection.remote.host} did not finish its handshake within ${limits.handshakeMs / 1000} s.`;
      timer = setTimeout(() => reject(new Error(timeoutMessage)), limits.handshakeMs);
    });
    let exchanged: Exchanged = null;
    try {
      exchanged = await Promise.race([this.#exchangeHellos(connection, dialled), deadline]);
    } finally {
      clearTimeout(timer);
      if (!exchanged) closeAfterFlush(connection);
    }
    if (exchanged === "client") this.options.acceptClient(connection);
    if (!exchanged || exchanged === "client") return null;
    const [link, hello] = exchanged;
    if (hello.start === link.ownHello.start) {
      link.close("This node has dialled itself.", true);
      return { self: true };
    }
    // A reload may have removed the key during the handshake.
    if (!acceptsKey(this.options.security(), link.key))
      link.close("The key that secures this link was removed.");
    return { self: false, node: hello.node, refusal: await this.links.admit(link, hello) };
  }

  async #exchangeHellos(connection: PeerConnection, dialled: boolean): Promise<Exchanged> {
    const secured = await (dialled ? secureOutgoing : secureIncoming)(connection, this.options.security());
    if (!secured || secured === "client") return secured;
    const hello = { ...this.options.hello(), ...(connection.transport === "rdma" && { data: padding }) };
    const link = new Link(connection, secured, dialled, hello);
    return [link, await link.peerHello];
  }
}

/** Waits one turn of the event loop, so that the last bytes get out. They tell the other side what was wrong. */
function closeAfterFlush({ stream }: PeerConnection): void {
  setImmediate(() => stream.destroy());
}
