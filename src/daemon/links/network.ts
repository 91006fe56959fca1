import type { Logger } from "pino";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Peer, Status, Transport } from "../../protocol/api/results.js";
import { protocolVersions } from "../../protocol/wire/frames.js";
import { version } from "../../version.js";
import type { Settings } from "../config/settings.js";
import type { Replica } from "../replication/replica.js";
import type { AddressBook, Addresses } from "./addresses.js";
import { isWildcard } from "./addresses.js";
import type { DialContext } from "./dialler.js";
import { DiallerSet } from "./dialler-set.js";
import { Handshaker, holdsKey } from "./handshaker.js";
import type { Ending, Hello } from "./link.js";
import { Listeners } from "./listeners.js";
import { type Departure, reportPeers } from "./report.js";
import { type Member, Roster } from "./roster.js";
import { dial } from "./wire.js";

export interface NetworkOptions {
  start: string;
  replica: Replica;
  addressBook: AddressBook;
  logger: Logger;
  /** `peers` would answer differently. */
  changed(): void;
}

const dialMs = 5000;
const pingMs = 10_000;
const departureKeptMs = 3_600_000;

/** Joins the links to the replication core. */
export class Network {
  readonly #diallers: DiallerSet;
  readonly #roster: Roster;
  readonly #handshaker: Handshaker;
  readonly #listeners: Listeners;
  readonly #context: DialContext;
  readonly #departures = new Map<string, Departure>();
  #discovery: { close(): void } | undefined;
  #discoveryProblem: string | null = null;
  #serial = 0;
  #closed = false;

  constructor(
    private settings: Settings,
    private readonly options: NetworkOptions,
  ) {
    const { replica, addressBook, logger: log, changed } = options;
    const roster = new Roster(log, {
      up: (member) => this.#onUp(member),
      confirmed: changed,
      down: (member, ending) => this.#onDown(member, ending),
      frame: (node, frame) => replica.receive(node, frame),
    });
    const handshaker = new Handshaker(
      roster,
      { security: () => this.settings.security, hello: () => this.#hello() },
      log,
    );
    const listeners = new Listeners(
      settings,
      {
        arrived: (wire) => handshaker.arrive(wire),
        refused: (reason) => handshaker.refused(reason),
        changed: () => {
          replica.directory.announce(listeners.announced);
          for (const dialler of this.#diallers.all) dialler.retry();
          changed();
        },
      },
      log,
    );
    this.#context = {
      mode: settings.transport,
      roster,
      log,
      changed,
      rdmaError: () => listeners.rdmaError,
      addressesOf: (node) => addressBook.addressesOf(node),
      reach: async (transport, endpoint) =>
        handshaker.leave(
          await dial(transport, endpoint, {
            listening: listeners.addresses,
            tos: settings.tos,
            timeoutMs: dialMs,
          }),
        ),
    };
    this.#diallers = new DiallerSet(this.#context, (node) =>
      replica.outbox.nodesWithQueuedMessages().includes(node),
    );
    this.#roster = roster;
    this.#handshaker = handshaker;
    this.#listeners = listeners;
  }

  async start(): Promise<void> {
    await this.#listeners.start();
    await this.reload(this.settings);
    for (const node of this.options.replica.outbox.nodesWithQueuedMessages()) this.requestLink(node);
  }

  async reload(settings: Settings): Promise<void> {
    const keysChanged = JSON.stringify(settings.security) !== JSON.stringify(this.settings.security);
    this.settings = settings;
    for (const { link } of this.#roster.members) {
      if (!holdsKey(settings.security, link.key)) link.close(`${settings.node} has removed the link's key.`);
    }
    this.#diallers.configure(settings);
    if (settings.discover && (keysChanged || !this.#discovery)) await this.#discover();
  }

  requestLink(node: string): void {
    if (this.settings.security.mode !== "local" && !this.#closed) this.#diallers.demand(node);
  }

  get configuredNames(): string[] {
    return this.#diallers.configuredNames;
  }

  nodeForHost(name: string): string | null {
    return this.#diallers.nodeFor(name);
  }

  isLinked(node: string): boolean {
    return this.#roster.get(node) !== undefined;
  }

  /** Some peer's first attempt has yet to end. */
  get connecting(): boolean {
    return this.#diallers.all.some(({ node, error }) => error === null && !this.#roster.get(node));
  }

  learnAddresses(node: string, addresses: Partial<Addresses>): void {
    const news = this.options.addressBook.learn(node, addresses);
    this.#diallers.recognise(node);
    if (!news) return;
    for (const dialler of this.#diallers.for(node)) dialler.retry();
  }

  peers(): Peer[] {
    for (const [node, { at }] of this.#departures) {
      if (performance.now() - at > departureKeptMs) this.#departures.delete(node);
    }
    const { outbox } = this.options.replica;
    return reportPeers(this.#context, this.#diallers.all, this.#departures, (node) => outbox.queuedFor(node));
  }

  status(): Pick<Status, "rdma" | "listening" | "warnings"> {
    const { rdmaError, listening, problems } = this.#listeners;
    const warnings = [
      ...problems,
      ...(this.#discoveryProblem ? [this.#discoveryProblem] : []),
      ...this.#handshaker.refusals,
    ];
    return { rdma: { available: rdmaError === null, error: rdmaError }, listening, warnings };
  }

  async ping(node: string): Promise<{ rttUs: number; transport: Transport }> {
    if (node === this.settings.node) {
      throw new ChatError("invalid", `${node} is this node. Ping one that \`rdma-chat peers\` lists.`);
    }
    const link = this.#roster.get(node)?.link;
    const rttUs = await link?.ping(pingMs);
    if (link && rttUs) return { rttUs, transport: link.wire.transport };
    if (link && !link.ending)
      throw new ChatError("timeout", `${node} did not answer within ${pingMs / 1000} s.`);
    const why =
      this.peers().find((peer) => peer.node === node)?.error ?? "It is not a direct peer of this node.";
    throw new ChatError("unreachable", `There is no link to ${node}. ${why}`);
  }

  close(): Promise<unknown> {
    this.#closed = true;
    this.#discovery?.close();
    this.#diallers.close();
    this.#listeners.close();
    return this.#roster.close(`${this.settings.node} was stopped.`);
  }

  #hello(): Hello {
    const { node } = this.settings;
    const { start } = this.options;
    const { rdma } = this.#listeners.announced;
    return {
      t: "hello",
      ...protocolVersions,
      node,
      start,
      release: version,
      serial: ++this.#serial,
      time: Date.now(),
      rdma,
    };
  }

  #onUp({ node, link, hello }: Member): void {
    this.#departures.delete(node);
    this.learnAddresses(node, { rdma: hello.rdma });
    this.options.replica.linkUp(node, link);
  }

  #onDown(member: Member, ending: Ending): void {
    const { node, link, confirmed } = member;
    const { replica, changed } = this.options;
    replica.linkDown(node);
    if (this.#closed) return;
    const diallers = this.#diallers.for(node);
    for (const dialler of diallers) dialler.onDown(member, ending);
    const { tcp, rdma } = this.#context.addressesOf(node);
    // A daemon that listens nowhere and says goodbye is a job that has ended, and nobody misses it.
    const missed = confirmed && !ending.quiet && !(ending.goodbye && tcp.length + rdma.length === 0);
    if (diallers.length === 0 && missed && this.#departures.size < limits.links) {
      this.#departures.set(node, { reason: ending.reason, address: link.where, at: performance.now() });
    }
    // A moment later, since a link that makes way for a better one has not been replaced yet.
    queueMicrotask(() => replica.outbox.nodesWithQueuedMessages().includes(node) && this.requestLink(node));
    changed();
  }

  async #discover(): Promise<void> {
    const { startDiscovery } = await import("./discovery.js");
    const { node, security, listen } = this.settings;
    this.#discovery?.close();
    if (this.#closed) return;
    this.#discovery = startDiscovery({
      keys: security.mode === "key" ? security.keys : [],
      node,
      port: listen[0]?.port ?? null,
      localAddresses: () => (this.#listeners.addresses.some(isWildcard) ? [] : this.#listeners.addresses),
      log: this.options.logger,
      found: (name, endpoint) => this.#diallers.discover(name, endpoint),
      problem: (text) => {
        this.#discoveryProblem = text;
      },
    });
  }
}
