import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import type { Transport } from "../../protocol/api/results.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import type { Settings } from "../config/settings.js";
import type { Addresses } from "./addresses.js";
import type { Meeting } from "./handshaker.js";
import type { Ending } from "./link.js";
import type { Member, Roster } from "./roster.js";

export interface DialContext {
  mode: Settings["transport"];
  roster: Roster;
  log: Logger;
  /** Why this node cannot use RDMA now, or null. */
  rdmaError(): string | null;
  addressesOf(node: string): Addresses;
  reach(transport: Transport, endpoint: HostPort): Promise<Meeting>;
  changed(): void;
}

const firstPauseMs = 100;
const longestPauseMs = 5000;
/** While TCP carries the link there is no hurry, and an idle daemon should mostly sleep. */
const longestUpgradePauseMs = 20_000;
/** A link that ends sooner counts as a failed attempt. */
const steadyMs = 1000;

/** Keeps a link to one peer: dials, backs off, and in `auto` moves from TCP to RDMA. */
export class Dialler {
  /** Why there is no link. Null until the first attempt has ended. */
  error: string | null = null;
  /** Why the last attempt over RDMA failed. */
  rdmaError: string | null = null;
  /** The address leads to this very daemon. */
  self = false;
  #failures = 0;
  #closed = false;
  #idle = false;
  #wake: (() => void) | undefined;
  /** A dialler that was given a node takes no other for it. */
  readonly #expected: string | null;

  /** With no endpoint it dials what the node has announced. */
  constructor(
    public endpoint: HostPort | null,
    public node: string | null,
    private readonly context: DialContext,
  ) {
    this.#expected = node;
    void this.#run();
  }

  /** Something has changed that may let an attempt succeed. */
  retry(): void {
    this.#failures = 0;
    this.#wake?.();
  }

  onDown(member: Member, { reason, quiet }: Ending): void {
    if (!quiet) this.#fail(reason);
    else if (member.confirmed) this.error = null;
    if (member.confirmed && performance.now() - member.upAt > steadyMs) this.retry();
    else if (this.#idle) this.#wake?.();
  }

  close(): void {
    this.#closed = true;
    this.#wake?.();
  }

  async #run(): Promise<void> {
    while (!this.#closed && !this.self) {
      if (!this.#satisfied()) await this.#attempt();
      this.#idle = this.#satisfied();
      if (this.#idle) await this.#sleep(null);
      this.#idle = false;
      const longestMs = this.context.roster.get(this.node) ? longestUpgradePauseMs : longestPauseMs;
      const pauseMs = Math.min(longestMs, firstPauseMs * 2 ** this.#failures++);
      await this.#sleep(pauseMs * (0.5 + Math.random() / 2));
    }
  }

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

  #satisfied(): boolean {
    const member = this.context.roster.get(this.node);
    if (!member) return false;
    if (member.link.wire.transport === "rdma" || this.context.mode !== "auto") return true;
    return this.context.rdmaError() !== null || this.#announced("rdma").length === 0;
  }

  #announced(transport: Transport): HostPort[] {
    return this.node === null ? [] : this.context.addressesOf(this.node)[transport];
  }

  async #attempt(): Promise<void> {
    const { mode, roster } = this.context;
    const named = this.endpoint ? [this.endpoint] : [];
    if (roster.get(this.node)) {
      this.rdmaError = await this.#tryEach("rdma", this.#announced("rdma"));
      return this.context.changed();
    }
    const unavailable = mode === "tcp" ? null : this.context.rdmaError();
    if (mode !== "tcp") {
      // In auto a link of any kind comes first; the announced addresses get their turn once there is one.
      const more = mode === "rdma" || !this.endpoint ? this.#announced("rdma") : [];
      this.rdmaError = unavailable ?? (await this.#tryEach("rdma", [...named, ...more]));
      if (this.rdmaError === null) return this.context.changed();
      if (mode === "rdma") return this.#fail(this.rdmaError);
    }
    const error = await this.#tryEach("tcp", this.endpoint ? named : this.#announced("tcp"));
    if (error === null) return this.context.changed();
    const alsoRdma = mode === "auto" && !unavailable && this.rdmaError !== error;
    this.#fail(alsoRdma ? `${error} Over RDMA: ${this.rdmaError}` : error);
  }

  /** Null if one worked, else why the first did not. */
  async #tryEach(transport: Transport, endpoints: HostPort[]): Promise<string | null> {
    let first: string | undefined;
    for (const endpoint of new Map(endpoints.map((each) => [formatHostPort(each), each])).values()) {
      if (this.#closed) break;
      const error = await this.context
        .reach(transport, endpoint)
        .then((met) => this.#onMet(met, endpoint), messageOf);
      if (error === null) return null;
      first ??= error;
    }
    return first ?? `${this.node} has announced no address to dial, so it has to make the link.`;
  }

  #onMet(met: Meeting, endpoint: HostPort): string | null {
    if (this.#expected === null && endpoint === this.endpoint) {
      if (met.self) this.self = true;
      else this.node = met.node;
    } else if (met.self || met.node !== this.node) {
      return `${formatHostPort(endpoint)}, which ${this.node} announced, leads to another node.`;
    }
    return met.self ? null : met.refusal;
  }

  #fail(error: string): void {
    if (this.#closed || error === this.error) return;
    this.error = error;
    const address = this.endpoint && formatHostPort(this.endpoint);
    this.context.log.info(
      { event: "no-link", peer: this.node, address, reason: error },
      "No link; trying again",
    );
    this.context.changed();
  }
}
