import type { Logger } from "pino";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Peer, Status, Transport } from "../../protocol/api/results.js";
import { type Frame, protocolVersions } from "../../protocol/wire/frames.js";
import { version } from "../../version.js";
import type { Settings } from "../config/settings.js";
import type { FrameSink } from "../replication/environment.js";
import type { AddressBook, Addresses } from "./addresses.js";
import { isWildcard } from "./addresses.js";
import { dial, type PeerConnection } from "./connection.js";
import type { DialContext } from "./dialler.js";
import { DiallerSet } from "./dialler-set.js";
import { acceptsKey, Handshaker } from "./handshaker.js";
import type { CloseInfo, Hello } from "./link.js";
import { type ActiveLink, LinkTable } from "./link-table.js";
import { Listeners } from "./listeners.js";
import { type LostPeer, reportPeers } from "./peer-report.js";

export type NetworkSettings = Pick<
  Settings,
  "node" | "listen" | "peers" | "discover" | "security" | "transport" | "tos"
>;

/** What the links need from replication. */
export interface Replication {
  linkUp(node: string, sink: FrameSink): void;
  linkDown(node: string): void;
  /** Throws a ProtocolError if the link must end. */
  receive(node: string, frame: Frame): void;
  directory: { announce(addresses: Addresses): void };
  outbox: { nodesWithQueuedMessages(): string[]; queuedFor(node: string | null): number };
  refill: { nodesWorthDialling(): string[] };
}

export interface NetworkOptions {
  /** A random id for this run of the daemon. */
  start: string;
  replica: Replication;
  addressBook: AddressBook;
  logger: Logger;
  /** Called when the result of `peers` has changed. */
  changed(): void;
  acceptClient(connection: PeerConnection): void;
}

const dialTimeoutMs = 5000;
const pingTimeoutMs = 10_000;
const lostPeerKeptMs = 3_600_000;

/** Listens, dials and discovers peers, and hands the resulting links to replication. */
export class Network {
  readonly #diallers: DiallerSet;
  readonly #links: LinkTable;
  readonly #handshaker: Handshaker;
  readonly #listeners: Listeners;
  readonly #dialContext: DialContext;
  readonly #lostPeers = new Map<string, LostPeer>();
  readonly #forgotten = new Set<string>();
  #discovery: { close(): void } | undefined;
  #discoveryProblem: string | null = null;
  #serial = 0;
  #detours = false;
  #closed = false;

  constructor(
    private settings: NetworkSettings,
    private readonly options: NetworkOptions,
  ) {
    const { replica, addressBook, logger, changed, acceptClient } = options;
    const links = new LinkTable(logger, {
      up: (active) => this.#onLinkUp(active),
      confirmed: changed,
      down: (active, closeInfo) => this.#onLinkDown(active, closeInfo),
      frame: (node, frame) => replica.receive(node, frame),
    });
    const handshaker = new Handshaker(
      links,
      { security: () => this.settings.security, hello: () => this.#nextHello(), acceptClient },
      logger,
    );
    const listeners = new Listeners(
      settings,
      {
        accepted: (connection) => handshaker.accept(connection),
        refused: (reason) => handshaker.recordRefusal(reason),
        changed: () => {
          replica.directory.announce(listeners.announced);
          for (const dialler of this.#diallers.all) dialler.retry();
          changed();
        },
      },
      logger,
    );
    this.#dialContext = {
      mode: settings.transport,
      links,
      logger,
      changed,
      rdmaError: () => listeners.rdmaError,
      addressesOf: (node) => addressBook.addressesOf(node),
      detours: () => this.#detours,
      connect: async (transport, address) =>
        handshaker.connect(
          await dial(transport, address, {
            listening: listeners.hosts,
            tos: settings.tos,
            timeoutMs: dialTimeoutMs,
          }),
        ),
    };
    this.#diallers = new DiallerSet(this.#dialContext, (node) =>
      replica.outbox.nodesWithQueuedMessages().includes(node),
    );
    this.#links = links;
    this.#handshaker = handshaker;
    this.#listeners = listeners;
  }

  async start(): Promise<void> {
    await this.#listeners.start();
    await this.reload(this.settings);
    const { outbox, refill } = this.options.replica;
    for (const node of [...outbox.nodesWithQueuedMessages(), ...refill.nodesWorthDialling()])
      this.requestLink(node);
  }

  async reload(settings: NetworkSettings): Promise<void> {
    const keysChanged = JSON.stringify(settings.security) !== JSON.stringify(this.settings.security);
    this.settings = settings;
    for (const { link } of this.#links.all) {
      if (!acceptsKey(settings.security, link.key))
        link.close(`${settings.node} has removed the key that secures this link.`);
    }
    this.#diallers.configure(settings);
    if (settings.discover && (keysChanged || !this.#discovery)) await this.#restartDiscovery();
  }

  /** Dials a node that may not be a configured peer, because a message or a file needs a direct link to it. */
  requestLink(node: string): void {
    if (this.#closed || this.#forgotten.has(node)) return;
    if (this.settings.security.mode !== "local") this.#diallers.request(node);
  }

  /** While a port has a fault, lost peers are dialled at every address that they announced, even those that dialled in. */
  setDetours(detours: boolean): void {
    if (detours === this.#detours) return;
    this.#detours = detours;
    if (detours) for (const node of this.#lostPeers.keys()) this.requestLink(node);
  }

  /** A forgotten node is dialled and listed only if the settings name it as a peer. */
  setForgotten(node: string, forgotten: boolean): void {
    if (forgotten) {
      this.#forgotten.add(node);
      this.#lostPeers.delete(node);
      this.#diallers.forget(node);
    } else this.#forgotten.delete(node);
    this.options.changed();
  }

  isForgotten(node: string): boolean {
    return this.#forgotten.has(node);
  }

  /** Whether the settings name the node as a peer. */
  isConfigured(node: string): boolean {
    return this.#diallers.isConfigured(node);
  }

  get configuredNames(): string[] {
    return this.#diallers.configuredNames.filter((node) => !this.#forgotten.has(node));
  }

  nodeForHost(name: string): string | null {
    return this.#diallers.nodeForHost(name);
  }

  isLinked(node: string): boolean {
    return this.#links.get(node) !== undefined;
  }

  /** The linked nodes, each with the release that it runs. */
  get releases(): [node: string, release: string][] {
    return [...this.#links.all].map(({ node, hello }) => [node, hello.release]);
  }

  /** Whether the first attempt to dial some peer is still in progress. */
  get connecting(): boolean {
    return this.#diallers.all.some(({ node, error }) => error === null && !this.#links.get(node));
  }

  learnAddresses(node: string, addresses: Partial<Addresses>): void {
    const changed = this.options.addressBook.learn(node, addresses);
    this.#diallers.identifyByAddress(node);
    if (!changed) return;
    for (const dialler of this.#diallers.forNode(node)) dialler.retry();
  }

  peers(): Peer[] {
    for (const [node, { at }] of this.#lostPeers) {
      if (performance.now() - at > lostPeerKeptMs) this.#lostPeers.delete(node);
    }
    const { outbox } = this.options.replica;
    return reportPeers(this.#dialContext, this.#diallers.all, this.#lostPeers, (node) =>
      node !== null && this.#forgotten.has(node) ? 0 : outbox.queuedFor(node),
    );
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
      throw new ChatError("invalid", `${node} is this node. Ping a node that \`rdma-chat peers\` lists.`);
    }
    const link = this.#links.get(node)?.link;
    const rttUs = await link?.ping(pingTimeoutMs);
    if (link && rttUs) return { rttUs, transport: link.connection.transport };
    if (link && !link.closeInfo)
      throw new ChatError("timeout", `${node} did not answer within ${pingTimeoutMs / 1000} s.`);
    const reason =
      this.peers().find((peer) => peer.node === node)?.error ?? "It is not a direct peer of this node.";
    throw new ChatError("unreachable", `There is no link to ${node}. ${reason}`);
  }

  close(): Promise<unknown> {
    this.#closed = true;
    this.#discovery?.close();
    this.#diallers.close();
    this.#listeners.close();
    return this.#links.close(`${this.settings.node} was stopped.`);
  }

  #nextHello(): Hello {
    const { node } = this.settings;
    const { start } = this.options;
    const { rdma } = this.#listeners.announced;
    return {
      t: "hello",
      ...protocolVersions,
      node,
      start,
      release: version,
      unpacks: true,
      serial: ++this.#serial,
      time: Date.now(),
      rdma,
    };
  }

  #onLinkUp({ node, link, hello }: ActiveLink): void {
    this.#lostPeers.delete(node);
    this.learnAddresses(node, { rdma: hello.rdma });
    this.options.replica.linkUp(node, link);
  }

  #onLinkDown(active: ActiveLink, closeInfo: CloseInfo): void {
    const { node, link, confirmed } = active;
    const { replica, changed } = this.options;
    replica.linkDown(node);
    if (this.#closed) return;
    const diallers = this.#diallers.forNode(node);
    for (const dialler of diallers) dialler.onLinkDown(active, closeInfo);
    const { tcp, rdma } = this.#dialContext.addressesOf(node);
    // A daemon that listens nowhere and closes its link on purpose belongs to a job that has ended. It is not lost.
    const lost = confirmed && !closeInfo.quiet && !(closeInfo.byPeer && tcp.length + rdma.length === 0);
    if (diallers.length === 0 && lost && this.#lostPeers.size < limits.links) {
      this.#lostPeers.set(node, {
        reason: closeInfo.reason,
        address: link.remoteName,
        at: performance.now(),
      });
    }
    // This is deferred because a link that is being replaced closes before its replacement is added.
    queueMicrotask(() => {
      if ((lost && this.#detours) || replica.outbox.nodesWithQueuedMessages().includes(node))
        this.requestLink(node);
    });
    changed();
  }

  async #restartDiscovery(): Promise<void> {
    const { startDiscovery } = await import("./discovery.js");
    const { node, security, listen, tos } = this.settings;
    this.#discovery?.close();
    if (this.#closed) return;
    this.#discovery = startDiscovery({
      keys: security.mode === "key" ? security.keys : [],
      node,
      port: listen[0]?.port ?? null,
      tos,
      localAddresses: () => (this.#listeners.hosts.some(isWildcard) ? [] : this.#listeners.hosts),
      logger: this.options.logger,
      found: (name, address) => this.#diallers.addDiscovered(name, address),
      problem: (text) => {
        this.#discoveryProblem = text;
      },
    });
  }
}
