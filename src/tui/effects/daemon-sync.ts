import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../client/index.js";
import { ChatError, codeOf } from "../../errors.js";
import { isSentFromHere } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import { PositionTracker } from "../../protocol/model/position.js";
import { arrive, countMessage } from "../state/arrivals.js";
import { applyLists } from "../state/attention-commands.js";
import { applyRooms, conversationNamed, isReading, withConversation } from "../state/conversations.js";
import { applyPeers, applyPorts } from "../state/fabric.js";
import { followMembership } from "../state/membership.js";
import type { Model } from "../state/model.js";
import { applyFetched, wantedMessages } from "../state/refetching.js";
import { applyLoadedPage, nextLoad } from "../state/scrolling.js";
import { type State, withTimeline } from "../state/state.js";
import { isStale, newTimeline, positionOf, requestPage } from "../state/timeline.js";
import { carryOver } from "./carry-over.js";
import { MapPoller } from "./map-poller.js";
import { fetchMessages, fetchPage } from "./pages.js";
import { Refresher } from "./refresher.js";
import { UpdateQueue } from "./update-queue.js";

const reconnectMs = 300;
/** The daemon does not announce new round-trip times, so they are polled. The side pane polls seldom, to keep still. */
const pollMs = { fabric: 1000, chat: 30_000 };

const showsFabric = ({ view }: State) => view.name === "fabric" || view.name === "counters";
const mentionsIn = ({ conversations }: State) =>
  conversations.reduce((sum, { mentions, muted }) => sum + (muted ? 0 : mentions), 0);

function movedNotice(before: State, node: string): State["notice"] {
  const last = before.me.node;
  const doubt = before.sending > 0 || before.transfer?.startsWith("sending");
  const advice = doubt
    ? ` Your last message may have been stored on ${last}, so look for it before you send it again.`
    : "";
  return {
    text: `The connection to ${last} was lost, so this window now uses ${node}.${advice}`,
    tone: "warn",
  };
}

/** Keeps the state in step with the daemon, across its restarts and from one server to the next. */
export class DaemonSync {
  readonly #refused = new AbortController();
  /** Aborts, with the error as its reason, when the servers no longer accept the token. */
  readonly refused: AbortSignal = this.#refused.signal;
  readonly #client: Client;
  readonly #model: Model;
  readonly #queue: UpdateQueue;
  /** The messages that have arrived since `rooms` was called, which its answer may not count. */
  #uncounted: Message[] | undefined;
  /** Read markers that the daemon has not been told of. */
  readonly #unsentMarkers = new Map<string, string>();
  /** What a remote window has had, in terms that another server understands. */
  #tracker: PositionTracker | undefined;
  #deliveryChanged = false;
  #poll: NodeJS.Timeout | undefined;
  #subscribed = false;
  #stopped = false;

  readonly #refresh = {
    timeline: this.#refresher(40, async () => {
      await this.#loadTimeline();
      await this.#loadMessages();
    }),
    rooms: this.#refresher(200, () => this.#loadRooms()),
    marks: this.#refresher(500, () => this.sendReadMarkers()),
    delivery: this.#refresher(100, () => this.#loadDelivery()),
    peers: this.#refresher(200, () => this.#loadPeers()),
    who: this.#refresher(200, () => this.#loadPeople()),
  };

  constructor(client: Client, model: Model) {
    this.#client = client;
    this.#model = model;
    this.#queue = new UpdateQueue(model);
    client.on("message", (message) => {
      this.#uncounted?.push(message);
      this.#tracker?.noteMessage(message);
      this.#queue.push((state, shown) => arrive(state, message, shown.timeline.cursor), message.text.length);
      if (message.deleted) this.#refresh.rooms.request();
    });
    client.on("changed", ({ topic }) => {
      if (topic === "delivery") this.#deliveryChanged = true;
      // A later release of the daemon may have more topics.
      if (Object.hasOwn(this.#refresh, topic)) this.#refresh[topic].request();
    });
    for (const event of ["lost", "disconnect"] as const) {
      client.on(event, () => {
        this.#subscribed = false;
        void this.#reconnect();
      });
    }
  }

  async start(): Promise<void> {
    await this.#client.call("watch", {});
    if (!this.#subscribed) {
      const params = this.#client.server ? { withPosition: true } : {};
      const { position } = await this.#client
        .call("subscribe", { ...params, reactions: true })
        .catch((error) => {
          // A daemon of release 0.1.0 has no reactions.
          if (codeOf(error) !== "invalid") throw error;
          return this.#client.call("subscribe", params);
        });
      this.#tracker = position && new PositionTracker(position);
    }
    this.#subscribed = true;
    await Promise.all([this.#loadRooms(), this.#loadPeers(), this.#loadPeople()]);
  }

  /** From now on, fetches whatever the state calls for. Returns the function that stops all fetching. */
  follow(): () => void {
    const mapPoller = new MapPoller(this.#client, this.#model);
    const stopListening = this.#model.onChange((before) => {
      this.#onChange(before);
      mapPoller.check();
    });
    this.#refresh.timeline.hurry();
    return () => {
      stopListening();
      mapPoller.stop();
      this.#stopped = true;
      clearTimeout(this.#poll);
    };
  }

  #onChange(before: State): void {
    const { state } = this.#model;
    if (!state.online) return;
    const [was, is] = [before.timeline, state.timeline];
    if (state.editor !== before.editor) this.#queue.noteTyping();
    // The user is waiting to see the message that was just sent, or another page.
    if (state.sending < before.sending || is.epoch !== was.epoch) this.#queue.flush();
    if (is.epoch !== was.epoch || is.anchor !== was.anchor) this.#refresh.timeline.hurry();
    else if (is !== was || state.size !== before.size || state.view !== before.view)
      this.#refresh.timeline.request();
    if (is.messages !== was.messages) this.#refresh.delivery.request();
    if (showsFabric(state) && !showsFabric(before)) this.#refresh.peers.hurry();
    this.#noteRead();
  }

  async sendReadMarkers(): Promise<void> {
    const marks = [...this.#unsentMarkers];
    this.#unsentMarkers.clear();
    await Promise.all(marks.map(([to, read]) => this.#client.call("mark", { to, read })));
  }

  #refresher(pauseMs: number, job: () => Promise<void>): Refresher {
    return new Refresher(
      pauseMs,
      async () => (this.#model.state.online && !this.#stopped ? job() : undefined),
      (error) => codeOf(error) !== "no_daemon" && this.#model.showError(error),
    );
  }

  #noteRead(): void {
    const { state } = this.#model;
    const { cursor } = state.timeline;
    if (!cursor || !isReading(state)) return;
    const { unread, read } = conversationNamed(state, state.current);
    // What the user sends from here is unread on other nodes, so the marker has to pass that too.
    const isNews = unread > 0 || state.timeline.ownArrived > positionOf(read);
    if (!isNews || positionOf(cursor) <= positionOf(read)) return;
    this.#unsentMarkers.set(state.current, cursor);
    const counts = isStale(state.timeline) ? {} : { unread: 0, mentions: 0 };
    this.#model.update(() => withConversation(state, state.current, { read: cursor, ...counts }));
    this.#refresh.marks.request();
  }

  async #reconnect(): Promise<void> {
    if (!this.#model.state.online) return;
    this.#queue.flush();
    this.#model.update((state) => ({ ...state, online: false }));
    const before = this.#model.state;
    const position = this.#tracker?.position;
    while (!this.#stopped) {
      try {
        const { user, node } = await this.#client.call("status", {});
        const { server } = this.#client;
        // Positions from a store that was wiped or restored would hide what is new.
        this.#model.update((state) => ({
          ...state,
          me: { ...state.me, user, node },
          timeline: { ...state.timeline, arrived: 0, ownArrived: 0 },
        }));
        if (position && node !== before.me.node) {
          this.#unsentMarkers.clear();
          await carryOver(this.#client, before.conversations, position);
        }
        await this.sendReadMarkers().catch(() => {});
        await this.start();
        if (this.#client.server === server) break;
      } catch (error) {
        if (error instanceof ChatError && error.data.tokenRefused) return this.#refused.abort(error);
        await sleep(reconnectMs, undefined, { ref: false });
      }
    }
    this.#deliveryChanged = true;
    this.#model.dispatch((state) => {
      const { anchor, epoch } = state.timeline;
      const load = anchor ? ({ at: "around", ...anchor } as const) : ({ at: "newest" } as const);
      const hasMoved = position !== undefined && state.me.node !== before.me.node;
      // The cursors in the pages that are loaded mean nothing on another node.
      const fresh = hasMoved
        ? newTimeline(epoch + 1, load)
        : { ...requestPage(state.timeline, load), quoted: new Map() };
      const missed = conversationNamed(state, state.current);
      const unread = missed.unread > 0 ? { after: missed.read, count: missed.unread } : fresh.unread;
      const notice = hasMoved ? movedNotice(before, state.me.node) : null;
      const next = { ...state, online: true, notice, timeline: { ...fresh, unread } };
      return mentionsIn(state) > mentionsIn(before) ? [next, { type: "ring" }] : [next];
    });
    // Whatever changed while these were being read was not acted on.
    for (const refresher of Object.values(this.#refresh)) refresher.request();
  }

  async #loadTimeline(): Promise<void> {
    for (let load = nextLoad(this.#model.state); load; load = nextLoad(this.#model.state)) {
      const asked = this.#model.state;
      const { epoch } = asked.timeline;
      try {
        const page = await fetchPage(this.#client, asked, load);
        const applied = this.#queue.update((state) => applyLoadedPage(state, epoch, load, page));
        // A page that only catches up with arrivals waits its turn, as they would have.
        if (asked.timeline.pendingLoad || load.at !== "newest") this.#queue.flush();
        await applied;
      } catch (error) {
        if (codeOf(error) !== "not_found" || load.at === "newest") throw error;
        // Retention took the message that the view was holding on to.
        const at = load.at === "before" ? "oldest" : "newest";
        this.#model.update((state) =>
          state.timeline.epoch === epoch
            ? { ...state, timeline: requestPage(state.timeline, { at }) }
            : state,
        );
      }
      // Under a flood this loop would never end, so it goes on only while the view waits for its first page.
      if (!this.#model.state.timeline.pendingLoad) return;
    }
  }

  async #loadMessages(): Promise<void> {
    const { state } = this.#model;
    const { epoch, outdated, pendingLoad } = state.timeline;
    const ids = wantedMessages(state);
    // A change that arrives from now on may be missing from the answers, so it has to be noted again.
    if (outdated.length > 0 && !pendingLoad) this.#model.update((now) => withTimeline(now, { outdated: [] }));
    if (ids.length === 0) return;
    const fetched = await fetchMessages(this.#client, ids);
    await this.#queue.update((now) => applyFetched(now, epoch, fetched));
  }

  /** A daemon of release 0.1.0 has neither list. */
  async #loadLists(): Promise<void> {
    try {
      const [{ words }, { senders }] = await Promise.all([
        this.#client.call("highlight", {}),
        this.#client.call("ignore", {}),
      ]);
      this.#model.update((state) => applyLists(state, { highlights: words, ignored: senders }));
    } catch (error) {
      if (codeOf(error) !== "unknown_method") throw error;
    }
  }

  async #loadRooms(): Promise<void> {
    const uncounted: Message[] = [];
    this.#uncounted = uncounted;
    try {
      // Otherwise the answer would count messages that the user has just read.
      await Promise.all([this.sendReadMarkers(), this.#loadLists()]);
      const answer = await this.#client.call("rooms", {});
      this.#uncounted = undefined;
      await this.#queue.update((state) =>
        followMembership(state, uncounted.reduce(countMessage, applyRooms(state, answer))),
      );
    } finally {
      this.#uncounted = undefined;
    }
  }

  async #loadDelivery(): Promise<void> {
    const { timeline, me, delivery } = this.#model.state;
    const own = timeline.messages.filter((message) => isSentFromHere(message, me)).map(({ id }) => id);
    const ids = own.filter(
      (id) => !delivery.has(id) || (this.#deliveryChanged && delivery.get(id) === "queued"),
    );
    if (ids.length === 0) return;
    this.#deliveryChanged = false;
    const queued = new Set((await this.#client.call("delivery", { ids })).queued);
    const asked = new Set(ids);
    const isQueued = (id: string) => (asked.has(id) ? queued.has(id) : delivery.get(id) === "queued");
    const known = new Map(own.map((id) => [id, isQueued(id) ? "queued" : "delivered"] as const));
    this.#model.update((state) => ({ ...state, delivery: known }));
  }

  async #loadPeers(): Promise<void> {
    const client = this.#client;
    try {
      const [{ peers }, { nodes }, { warnings, store }] = await Promise.all([
        client.call("peers", {}),
        client.call("nodes", {}),
        client.call("status", {}),
      ]);
      const all = [...new Set(store.error ? [store.error, ...warnings] : warnings)];
      this.#model.update((state) => ({
        ...applyPeers(state, peers, performance.now()),
        nodes,
        warnings: all,
      }));
      if (!showsFabric(this.#model.state)) return;
      const { ports } = await client.call("counters", {});
      this.#model.update((state) => applyPorts(state, ports, performance.now()));
    } finally {
      const { state } = this.#model;
      const soon =
        showsFabric(state) || state.peers.some((peer) => peer.state === "up" && peer.rttUs === null);
      clearTimeout(this.#poll);
      this.#poll = setTimeout(
        () => this.#refresh.peers.request(),
        soon ? pollMs.fabric : pollMs.chat,
      ).unref();
    }
  }

  async #loadPeople(): Promise<void> {
    const { people } = await this.#client.call("who", {});
    people.sort((a, b) => a.user.localeCompare(b.user) || a.node.localeCompare(b.node));
    this.#model.update((state) => ({ ...state, people }));
  }
}
