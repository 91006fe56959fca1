import assert from "node:assert";
import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import type { Transport } from "../../protocol/api/results.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import type { Settings } from "../config/settings.js";
import type { Addresses } from "./addresses.js";
import type { HandshakeResult } from "./handshaker.js";
import type { CloseInfo } from "./link.js";
import type { ActiveLink, LinkTable } from "./link-table.js";

/** What all of a node's diallers share. */
export interface DialContext {
  mode: Settings["transport"];
  links: Pick<LinkTable, "get" | "all">;
  logger: Logger;
  /** Why this node cannot use RDMA at the moment, or null if it can. */
  rdmaError(): string | null;
  addressesOf(node: string): Addresses;
  /** Whether one of this node's ports has failed, so that a peer's other addresses are worth trying. */
  detours(): boolean;
  /** Dials and shakes hands. Rejects with the cause if no hello arrives. */
  connect(transport: Transport, address: HostPort): Promise<HandshakeResult>;
  changed(): void;
}

const firstBackoffMs = 100;
const maxBackoffMs = 5000;
/** Moving a working TCP link to RDMA is not urgent, and an idle daemon should mostly sleep. */
const maxUpgradeBackoffMs = 20_000;
/** A link that closes sooner than this counts as a failed attempt. */
const minStableLinkMs = 1000;

/** Keeps a link to one peer. It dials, backs off after failures, and with `auto` moves the link from TCP to RDMA. */
export class Dialler {
  #address: HostPort | null;
  #node: string | null;
  #error: string | null = null;
  #rdmaError: string | null = null;
  #isSelf = false;
  #failures = 0;
  #closed = false;
  #idle = false;
  #wake: (() => void) | undefined;
  /** If the dialler was created for a named node, any other node that answers is an error. */
  readonly #expectedNode: string | null;

  /** With no address, it dials the addresses that the node has announced. */
  constructor(
    address: HostPort | null,
    node: string | null,
    private readonly context: DialContext,
  ) {
    assert(address !== null || node !== null, "A dialler needs an address or a node name.");
    this.#address = address;
    this.#node = node;
    this.#expectedNode = node;
    void this.#run();
  }

  get address(): HostPort | null {
    return this.#address;
  }

  /** The node at the address, or null until that is known. */
  get node(): string | null {
    return this.#node;
  }

  /** Why there is no link. It is null until the first attempt has failed. */
  get error(): string | null {
    return this.#error;
  }

  /** Why the last attempt over RDMA failed. */
  get rdmaError(): string | null {
    return this.#rdmaError;
  }

  /** Whether the address turned out to be this daemon's own. */
  get isSelf(): boolean {
    return this.#isSelf;
  }

  setAddress(address: HostPort): void {
    this.#address = address;
  }

  /** Records which node is at the address, if dialling has not found that out yet. */
  identify(node: string): void {
    if (this.#node !== null || this.#isSelf) return;
    this.#node = node;
    this.#error = null;
  }

  /** Resets the back-off and tries again, because something has changed that may let an attempt succeed. */
  retry(): void {
    this.#failures = 0;
    this.#wake?.();
  }

  onLinkDown(active: ActiveLink, { reason, quiet }: CloseInfo): void {
    if (!quiet) this.#fail(reason);
    else if (active.confirmed) this.#error = null;
    if (active.confirmed && performance.now() - active.upAt > minStableLinkMs) this.retry();
    else if (this.#idle) this.#wake?.();
  }

  close(): void {
    this.#closed = true;
    this.#wake?.();
  }

  async #run(): Promise<void> {
    while (!this.#closed && !this.#isSelf) {
      if (!this.#hasBestLink()) await this.#attempt();
      this.#idle = this.#hasBestLink();
      if (this.#idle) await this.#sleep(null);
      this.#idle = false;
      const maxMs = this.context.links.get(this.#node) ? maxUpgradeBackoffMs : maxBackoffMs;
      const backoffMs = Math.min(maxMs, firstBackoffMs * 2 ** this.#failures++);
      await this.#sleep(backoffMs * (0.5 + Math.random() / 2));
    }
  }

  /** Sleeps until `#wake` is called, or for `ms` if that is not null. */
  #sleep(ms: number | null): Promise<void> {
    if (this.#closed) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = ms === null ? undefined : setTimeout(resolve, ms);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** Whether the node is linked, and by the best transport that both ends have. */
  #hasBestLink(): boolean {
    const active = this.context.links.get(this.#node);
    if (!active) return false;
    if (active.link.connection.transport === "rdma" || this.context.mode !== "auto") return true;
    return this.context.rdmaError() !== null || this.#announced("rdma").length === 0;
  }

  #announced(transport: Transport): HostPort[] {
    return this.#node === null ? [] : this.context.addressesOf(this.#node)[transport];
  }

  async #attempt(): Promise<void> {
    const { mode, links } = this.context;
    const configured = this.#address ? [this.#address] : [];
    if (links.get(this.#node)) {
      this.#rdmaError = await this.#tryEach("rdma", this.#announced("rdma"));
      return this.context.changed();
    }
    const unavailable = mode === "tcp" ? null : this.context.rdmaError();
    if (mode !== "tcp") {
      // With `auto`, getting any link comes first. The announced RDMA addresses are tried once there is one.
      const announced = mode === "rdma" || !this.#address ? this.#announced("rdma") : [];
      this.#rdmaError = unavailable ?? (await this.#tryEach("rdma", [...configured, ...announced]));
      if (this.#rdmaError === null) return this.context.changed();
      if (mode === "rdma") return this.#fail(this.#rdmaError);
    }
    const others = !this.#address || this.context.detours() ? this.#announced("tcp") : [];
    const error = await this.#tryEach("tcp", [...configured, ...others]);
    if (error === null) return this.context.changed();
    const alsoRdma = mode === "auto" && !unavailable && this.#rdmaError !== error;
    this.#fail(alsoRdma ? `${error} Over RDMA: ${this.#rdmaError}` : error);
  }

  /** Resolves with null as soon as one address works, or else with the reason why the first one failed. */
  async #tryEach(transport: Transport, addresses: HostPort[]): Promise<string | null> {
    let firstError: string | undefined;
    for (const address of new Map(addresses.map((each) => [formatHostPort(each), each])).values()) {
      if (this.#closed) break;
      const error = await this.context
        .connect(transport, address)
        .then((result) => this.#onHandshake(result, address), messageOf);
      if (error === null) return null;
      firstError ??= error;
    }
    return firstError ?? `${this.#node} has announced no address to dial, so it has to dial this node.`;
  }

  /** Returns why the handshake gave no link to this dialler's node, or null if it did. */
  #onHandshake(result: HandshakeResult, address: HostPort): string | null {
    if (this.#expectedNode === null && address === this.#address) {
      if (result.self) this.#isSelf = true;
      else this.#node = result.node;
    } else if (result.self || result.node !== this.#node) {
      return `${formatHostPort(address)}, which ${this.#node} announced, leads to another node.`;
    }
    return result.self ? null : result.refusal;
  }

  #fail(error: string): void {
    if (this.#closed || error === this.#error) return;
    this.#error = error;
    const address = this.#address && formatHostPort(this.#address);
    this.context.logger.info(
      { event: "no-link", peer: this.#node, address, reason: error },
      "Could not link to a peer; trying again",
    );
    this.context.changed();
  }
}
