import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../errors.js";
import type { Topic } from "../protocol/api/methods.js";
import type { Peer, Status } from "../protocol/api/results.js";
import { isGroupTarget } from "../protocol/model/names.js";
import { version } from "../version.js";
import { type Administration, createAdministration } from "./admin/administration.js";
import { ChangeNotifier } from "./api/change-notifier.js";
import { guardGroups } from "./api/group-guard.js";
import type { Handlers } from "./api/handlers.js";
import { adminMethods } from "./api/methods/admin.js";
import { backupMethods } from "./api/methods/backup.js";
import { clusterMethods } from "./api/methods/cluster.js";
import { fabricMethods } from "./api/methods/fabric.js";
import { fileMethods } from "./api/methods/files.js";
import { heartbeatMethods } from "./api/methods/heartbeats.js";
import { importMethods } from "./api/methods/import.js";
import { mentionMethods } from "./api/methods/mentions.js";
import { readMethods } from "./api/methods/read.js";
import { roomMethods } from "./api/methods/rooms.js";
import { scheduleMethods } from "./api/methods/schedule.js";
import { sendMethods } from "./api/methods/send.js";
import { tokenMethods } from "./api/methods/tokens.js";
import { guardSenders } from "./api/sender-guard.js";
import { ApiServer } from "./api/server.js";
import { SessionUploads } from "./api/session-uploads.js";
import { guardStore } from "./api/store-guard.js";
import { Subscriptions } from "./api/subscriptions.js";
import type { Settings } from "./config/settings.js";
import { createFabric, type Fabric } from "./fabric/fabric.js";
import { Files } from "./files/files.js";
import { createJobs, type Jobs } from "./jobs/jobs.js";
import { Network } from "./links/network.js";
import { allKinds } from "./messaging/kinds/all.js";
import type { EntryKind } from "./messaging/kinds/entry-kind.js";
import { createMessaging, type Messaging } from "./messaging/messaging.js";
import type { Segment } from "./replication/environment.js";
import { Replica } from "./replication/replica.js";
import { SharedMap } from "./shared-state/shared-map.js";
import { SharedReplica } from "./shared-state/shared-replica.js";
import { KindTable } from "./store/projections/kind-table.js";
import { Store } from "./store/store.js";
import { systemClock } from "./system/clock.js";
import { Groups } from "./system/groups.js";
import { newId } from "./system/new-id.js";
import { lockState } from "./system/state-lock.js";
import { RemoteHandshaker } from "./tokens/remote-handshaker.js";
import { TokenMonitor } from "./tokens/token-monitor.js";
import { Tokens } from "./tokens/tokens.js";

/** How long a stopping daemon waits for its peers to take the messages that only it has. */
const handOverMs = 5000;
/** How long it waits for the last read markers to be shared. Its next start shares the rest. */
const lastMarkersMs = 1000;
/** For this long after a message, files make way for the next one. */
const chattingMs = 50;
const tidySharedMapEveryMs = 600_000;

/** Wires the store, replication, the links, messaging and the API together. */
export class Daemon {
  /** Resolves with an error that the daemon cannot continue after. */
  readonly failed: Promise<Error>;
  readonly messaging: Messaging;
  readonly sharedMap: SharedMap;
  readonly groups = new Groups();
  readonly admin: Administration;
  readonly #counts = { sent: 0, received: 0 };
  readonly #store: Store;
  readonly #replica: Replica;
  readonly #sharedReplica: SharedReplica;
  readonly #tidyTimer: NodeJS.Timeout;
  readonly #network: Network;
  readonly #files: Files;
  readonly #subscriptions: Subscriptions;
  readonly #tokens: Tokens;
  readonly #jobs: Jobs;
  readonly #fabric: Fabric;
  readonly #api: ApiServer;
  readonly #changes = new ChangeNotifier();
  readonly #startedAt = new Date().toISOString();
  #lastCommitFailed = false;
  #committedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly settings: Settings,
    private readonly logger: Logger,
    entryKinds: readonly EntryKind[],
    private readonly unlock: () => void,
  ) {
    const { node } = settings;
    const start = newId();
    const kinds = new KindTable(entryKinds);
    const changes = this.#changes;
    let fail: (error: Error) => void;
    this.failed = new Promise((resolve) => {
      fail = resolve;
    });

    const store = new Store({
      settings,
      start,
      kinds,
      logger,
      events: {
        pruned: (id, floor) => replica.onPruned(id, floor),
        fileReleased: (sha256) => files.release(sha256),
        full: () => files.blobs.makeRoom(0),
        fatal: (error) => fail(error),
      },
    });
    const replica: Replica = new Replica({
      node,
      start,
      newId,
      logStore: store.logStore,
      clock: systemClock,
      events: {
        committed: (segments, position) => this.#onCommitted(segments, position),
        commitFailed: (error) => this.#onCommitFailed(error),
        delivered: () => changes.notify("delivery"),
        peopleChanged: () => changes.notify("who"),
        nodeUpdated: ({ node, tcp, rdma }) => {
          if (this.admin.forgottenNodes.admit(node)) network.learnAddresses(node, { tcp, rdma });
        },
        fetchFile: (message, done) => files.ensureFetched(message, done),
      },
    });
    store.retirement.start(replica);
    const sharedMap = new SharedMap(store.sharedStore, systemClock);
    this.sharedMap = sharedMap;
    this.#sharedReplica = new SharedReplica({
      node,
      start,
      map: sharedMap,
      relay: replica.relay,
      clock: systemClock,
    });
    const network = new Network(settings, {
      start,
      replica,
      addressBook: store.nodes,
      logger,
      changed: () => changes.notify("peers"),
      acceptClient: (connection) => void remoteHandshaker.accept(connection),
    });
    const files: Files = new Files({
      node,
      folder: join(settings.stateDir, "files"),
      maxBytes: settings.retainFileBytes,
      attachments: store.attachments,
      hasRoomFor: (bytes) => store.disk.hasRoomFor(bytes),
      syncStore: () => new Promise((resolve) => store.logStore.sync(resolve)),
      findAttachment: (message) => store.findAttachment(message),
      relay: replica.relay,
      isLinked: (peer) => network.isLinked(peer),
      requestLink: (peer) => network.requestLink(peer),
      isChatting: () => performance.now() - this.#committedAt < chattingMs,
    });
    this.#store = store;
    this.#replica = replica;
    this.#network = network;
    this.#files = files;
    this.messaging = createMessaging(settings, {
      kinds,
      store,
      replica,
      network,
      groups: this.groups,
      sharedMap,
      onRoomsChanged: (user) => changes.notify("rooms", user),
      onFailed(error) {
        if (!store.damage.note(error))
          logger.warn({ event: "upkeep-failed", task: "markers" }, messageOf(error));
      },
    });
    this.admin = createAdministration(settings, {
      replica,
      network,
      messaging: this.messaging,
      store,
      sharedMap,
      groups: this.groups,
      logger,
    });
    this.#subscriptions = new Subscriptions({
      messages: this.messaging.messages,
      history: this.messaging.history,
      groupAccess: this.messaging.groupAccess,
      store,
      announcePeople: (people) => replica.directory.announce({ people }),
    });
    this.#tokens = new Tokens(settings, sharedMap, this.admin.blocks);
    this.#jobs = createJobs({
      node,
      map: sharedMap,
      sharedReplica: this.#sharedReplica,
      relay: replica.relay,
      messaging: this.messaging,
      admin: this.admin,
      groups: this.groups,
      tokens: this.#tokens,
      store,
      logger,
    });
    this.#fabric = createFabric(settings, {
      relay: replica.relay,
      network,
      delegate: this.#jobs.delegate,
      logger,
    });
    this.#tidyTimer = setInterval(() => {
      sharedMap.tidy();
      this.#jobs.heartbeats.tidy();
    }, tidySharedMapEveryMs).unref();
    const tokenMonitor = new TokenMonitor(this.#tokens, this.admin.blocks);
    const withGroups = guardGroups(this.#createHandlers(), { ...this.messaging, changes });
    const handlers = guardSenders(guardStore(withGroups, store), this.admin);
    this.#api = new ApiServer(settings, handlers, tokenMonitor, logger, this.groups);
    const remoteHandshaker = new RemoteHandshaker(settings, this.#tokens, this.#api.acceptRemote, logger);
  }

  /** How many entries have been stored since the daemon started, by whether this node wrote them. Groups are left out. */
  get counts(): Readonly<{ sent: number; received: number }> {
    return this.#counts;
  }

  async start(): Promise<void> {
    await this.#network.start();
    await this.#api.listen();
    void this.messaging.preferences.carryOver();
    this.#jobs.schedule.start();
    await this.#fabric.start();
  }

  reload(settings: Settings): Promise<void> {
    this.admin.reload(settings);
    return this.#network.reload(settings);
  }

  async stop(): Promise<void> {
    this.#api.refuseRequests();
    this.admin.stop();
    this.#jobs.stop();
    this.#fabric.stop();
    const { outbox } = this.#replica;
    const deadline = performance.now() + handOverMs;
    await Promise.race([this.messaging.preferences.stop(), sleep(lastMarkersMs, undefined, { ref: false })]);
    // A job's daemon may be stopped before its first link is up, so a link that is still connecting is worth waiting for.
    const linkMayHelp = () =>
      (outbox.hasUnreplicatedMessages || outbox.nodesWithQueuedMessages().length > 0) &&
      this.#network.connecting;
    const done = () => this.#replica.idle && outbox.peersCaughtUp && !linkMayHelp();
    while (!done() && performance.now() < deadline) await sleep(5);
    this.#sharedReplica.close();
    const released = this.#network.close();
    do await sleep(1);
    while (!this.#replica.idle);
    this.#api.close();
    clearInterval(this.#tidyTimer);
    this.sharedMap.close();
    this.#store.close();
    this.unlock();
    await released;
  }

  /** Returns whether the error comes from a damaged store, which the daemon reports and outlives. */
  noteDamage(error: unknown): boolean {
    return this.#store.damage.note(error);
  }

  onChange(listener: (topic: Topic) => void): void {
    this.#changes.listen(listener);
  }

  peers(): Peer[] {
    return this.#network.peers();
  }

  status(): Omit<Status, "user"> {
    const { node, transport, security } = this.settings;
    const { gaps, cursor, warnings: storeWarnings, ...store } = this.#store.status();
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
      sharedState: this.#sharedReplica.status(),
      gaps,
      warnings: [...storeWarnings, ...this.sharedMap.warnings, ...warnings],
      cursor,
    };
  }

  #createHandlers(): Handlers {
    const { messages, targets, sender, deliveries, importer, history, conversations } = this.messaging;
    const { reactions, topics, mentions, preferences } = this.messaging;
    const changes = this.#changes;
    const sessionUploads = new SessionUploads();
    return {
      ...sendMethods({
        sender,
        reactions,
        targets,
        deliveries,
        sessionUploads,
        replica: this.#replica,
        epoch: this.#store.epoch,
      }),
      ...readMethods({
        positions: this.messaging.positions,
        targets,
        history,
        messages,
        subscriptions: this.#subscriptions,
      }),
      ...roomMethods({ targets, conversations, topics, blocks: this.admin.blocks, changes }),
      ...mentionMethods({ mentions, preferences, targets }),
      ...fileMethods({ files: this.#files, messages, sessionUploads, blocks: this.admin.blocks }),
      ...heartbeatMethods({ heartbeats: this.#jobs.heartbeats, targets, blocks: this.admin.blocks }),
      ...scheduleMethods({ schedule: this.#jobs.schedule, sender, targets, blocks: this.admin.blocks }),
      ...importMethods({ importer, blocks: this.admin.blocks }),
      ...tokenMethods({
        tokens: this.#tokens,
        targets,
        admin: this.admin,
        authenticate: (session, token) => this.#api.authenticate(session, token),
      }),
      ...adminMethods(this.admin),
      ...fabricMethods({
        settings: this.settings,
        fabric: this.#fabric,
        admin: this.admin,
        targets,
        network: this.#network,
        knownNodes: this.#store.nodes,
      }),
      ...backupMethods({
        node: this.settings.node,
        store: this.#store,
        blobs: this.#files.blobs,
        log: this.admin.log,
      }),
      ...clusterMethods({
        node: this.settings.node,
        status: () => this.status(),
        messages,
        targets,
        network: this.#network,
        directory: this.#replica.directory,
        knownNodes: this.#store.nodes,
        changes,
      }),
    };
  }

  #onCommitted(segments: readonly Segment[], firstPosition: number): void {
    this.#committedAt = performance.now();
    this.messaging.quotas.releaseAll();
    this.#subscriptions.onCommitted(segments, firstPosition);
    // A window counts each arrival as unread, so it has to ask again if the arrival was read on another node.
    if (this.messaging.preferences.markers.mayCover(segments)) this.#changes.notify("rooms");
    for (const { log, entries } of segments) {
      this.#counts[log.origin === this.settings.node ? "sent" : "received"] += entries.reduce(
        (sum, { to }) => sum + Number(!isGroupTarget(to)),
        0,
      );
    }
    if (this.#lastCommitFailed)
      this.logger.info({ event: "store-recovered" }, "The store accepts writes again");
    this.#lastCommitFailed = false;
  }

  #onCommitFailed(error: unknown): void {
    this.messaging.quotas.releaseAll();
    if (!this.#lastCommitFailed) this.logger.error({ event: "store-failed" }, messageOf(error));
    this.#lastCommitFailed = true;
  }
}

/** Resolves once the socket answers. If it rejects, the process must exit to release the lock and the listeners. */
export async function startDaemon(settings: Settings, logger: Logger, kinds = allKinds): Promise<Daemon> {
  const daemon = new Daemon(settings, logger, kinds, lockState(settings));
  await daemon.start();
  return daemon;
}
