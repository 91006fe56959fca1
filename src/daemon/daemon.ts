import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../errors.js";
import type { Topic } from "../protocol/api/methods.js";
import type { Peer, Status } from "../protocol/api/results.js";
import { version } from "../version.js";
import { Watchers } from "./api/change-notifier.js";
import { allMethods } from "./api/methods/cluster.js";
import { ApiServer } from "./api/server.js";
import { Subscribers } from "./api/subscriptions.js";
import type { Settings } from "./config/settings.js";
import { Files } from "./files/files.js";
import { Network } from "./links/network.js";
import type { Segment } from "./replication/environment.js";
import { Replica } from "./replication/replica.js";
import { Store } from "./store/store.js";
import { systemClock } from "./system/clock.js";
import { newId } from "./system/new-id.js";
import { lockState } from "./system/state-lock.js";

const handOverMs = 5000;

/** Wires the store, the replication core, the links and the API together. */
export class Daemon {
  /** A fault that the daemon cannot go on from. */
  readonly failed: Promise<Error>;
  /** Entries since the start, by whether this node made them. */
  readonly counts = { sent: 0, received: 0 };
  readonly #store: Store;
  readonly #replica: Replica;
  readonly #network: Network;
  readonly #files: Files;
  readonly #api: ApiServer;
  readonly #watchers = new Watchers();
  readonly #startedAt = new Date().toISOString();
  #writesFail = false;

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
    private readonly unlock: () => void,
  ) {
    const { node } = settings;
    const start = newId();
    const watchers = this.#watchers;
    let fail: (error: Error) => void;
    this.failed = new Promise((resolve) => {
      fail = resolve;
    });

    const store = new Store(settings, start, log, {
      pruned: (id, floor) => replica.onPruned(id, floor),
      fileReleased: (sha256) => files.release(sha256),
      fatal: (error) => fail(error),
    });
    const subscribers = new Subscribers(store, (people) => replica.directory.announce({ people }));
    const replica: Replica = new Replica({
      node,
      start,
      newId,
      logStore: store.logStore,
      clock: systemClock,
      events: {
        committed: (segments, position) => {
          subscribers.onCommitted(segments, position);
          this.#onCommitted(segments);
        },
        commitFailed: (error) => this.#onCommitFailed(error),
        delivered: () => watchers.changed("delivery"),
        peopleChanged: () => watchers.changed("who"),
        nodeUpdated: (record) => network.learnAddresses(record.node, { tcp: record.tcp, rdma: record.rdma }),
        fetchFile: (message, done) => files.ensureFetched(message, done),
      },
    });
    const network = new Network(settings, {
      start,
      replica,
      addressBook: {
        addressesOf: (peer) => store.nodes.addressesOf(peer),
        learn: (peer, addresses) => store.learn(peer, addresses),
      },
      logger: log,
      changed: () => watchers.changed("peers"),
    });
    const files: Files = new Files({
      node,
      folder: join(settings.stateDir, "files"),
      maxBytes: settings.retainFileBytes,
      attachments: store.tables.attachments,
      findAttachment: (message) => store.findAttachment(message),
      relay: replica.relay,
      isLinked: (peer) => network.isLinked(peer),
      requestLink: (peer) => network.requestLink(peer),
    });
    const parts = {
      settings,
      store,
      replica,
      network,
      files,
      subscribers,
      watchers,
      status: () => this.status(),
    };
    this.#api = new ApiServer(settings, allMethods(parts), log);
    this.#store = store;
    this.#replica = replica;
    this.#network = network;
    this.#files = files;
  }

  async start(): Promise<void> {
    await this.#network.start();
    await this.#api.listen();
  }

  reload(settings: Settings): Promise<void> {
    return this.#network.reload(settings);
  }

  async stop(): Promise<void> {
    this.#api.refuseRequests();
    const { outbox } = this.#replica;
    const deadline = performance.now() + handOverMs;
    // A job's daemon may be stopped before its first link is up.
    const linkMayHelp = () =>
      (outbox.hasUnreplicatedMessages || outbox.nodesWithQueuedMessages().length > 0) &&
      this.#network.connecting;
    const done = () => this.#replica.idle && outbox.peersCaughtUp && !linkMayHelp();
    while (!done() && performance.now() < deadline) await sleep(5);
    const released = this.#network.close();
    do await sleep(1);
    while (!this.#replica.idle);
    this.#api.close();
    this.#store.close();
    this.unlock();
    await released;
  }

  onChange(listener: (topic: Topic) => void): void {
    this.#watchers.listen(listener);
  }

  peers(): Peer[] {
    return this.#network.peers();
  }

  status(): Omit<Status, "user"> {
    const { node, transport, security } = this.settings;
    const { gaps, cursor, ...store } = this.#store.status();
    const { rdma, listening, warnings } = this.#network.status();
    const peers = this.peers();
    if (this.#replica.directory.hasDuplicateName) {
      warnings.push(`Another live node is also named ${node}. Give one of them another --name.`);
    }
    return {
      node,
      version,
      pid: process.pid,
      startedAt: this.#startedAt,
      transport,
      security: security.mode,
      rdma,
      listening,
      peers: { up: peers.filter(({ state }) => state === "up").length, total: peers.length },
      clients: this.#api.clients,
      store: { ...store, fileBytes: this.#files.blobs.bytes },
      gaps,
      warnings,
      cursor,
    };
  }

  #onCommitted(segments: readonly Segment[]): void {
    for (const { log, entries } of segments) {
      this.counts[log.origin === this.settings.node ? "sent" : "received"] += entries.length;
    }
    if (this.#writesFail) this.log.info({ event: "store-recovered" }, "The store takes writes again");
    this.#writesFail = false;
  }

  #onCommitFailed(error: unknown): void {
    if (!this.#writesFail) this.log.error({ event: "store-failed" }, messageOf(error));
    this.#writesFail = true;
  }
}

/** Resolves once the socket answers. After a rejection the process must end, which frees what was taken. */
export async function startDaemon(settings: Settings, log: Logger): Promise<Daemon> {
  const daemon = new Daemon(settings, log, lockState(settings));
  await daemon.start();
  return daemon;
}
