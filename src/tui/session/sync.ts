import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../client/index.js";
import { codeOf } from "../../errors.js";
import type { Message } from "../../protocol/model/message.js";
import { arrive, count } from "../state/arrivals.js";
import { isSentFromHere } from "../state/authorship.js";
import { conversationNamed, isReading, takeRooms, withConversation } from "../state/conversations.js";
import { takePeers, takePorts } from "../state/fabric.js";
import { nextLoad, takeLoaded } from "../state/scrolling.js";
import type { State } from "../state/state.js";
import { headFor, isStale, positionOf } from "../state/timeline.js";
import { fetchPage } from "./pages.js";
import { Refresher } from "./refresher.js";
import type { Store } from "./store.js";

const redialMs = 300;
/** Round trips and rates come with no notification. The side pane gets them seldom, so that it sits still. */
const pollMs = { fabric: 1000, chat: 30_000 };

const showsFabric = ({ view }: State) => view.name === "fabric" || view.name === "counters";
const mentionsIn = ({ conversations }: State) =>
  conversations.reduce((sum, { mentions, muted }) => sum + (muted ? 0 : mentions), 0);

/** Keeps the state in step with the daemon, across its restarts. */
export class Sync {
  readonly #client: Client;
  readonly #store: Store;
  /** What has come since `rooms` was asked, and may be missing from its answer. */
  #uncounted: Message[] | undefined;
  /** Read markers that the daemon has not been told of. */
  readonly #unmarked = new Map<string, string>();
  #deliveryChanged = false;
  #poll: NodeJS.Timeout | undefined;
  #subscribed = false;
  #stopped = false;

  readonly #refresh = {
    timeline: this.#refresher(40, () => this.#loadTimeline()),
    rooms: this.#refresher(200, () => this.#loadRooms()),
    marks: this.#refresher(500, () => this.sendMarks()),
    delivery: this.#refresher(100, () => this.#loadDelivery()),
    peers: this.#refresher(200, () => this.#loadPeers()),
    who: this.#refresher(200, () => this.#loadPeople()),
  };

  constructor(client: Client, store: Store) {
    this.#client = client;
    this.#store = store;
    client.on("message", (message) => {
      this.#uncounted?.push(message);
      store.step((state) => arrive(state, message));
      if (message.deleted) this.#refresh.rooms.request();
    });
    client.on("changed", ({ topic }) => {
      if (topic === "delivery") this.#deliveryChanged = true;
      // A later daemon may tell of more.
      if (Object.hasOwn(this.#refresh, topic)) this.#refresh[topic].request();
    });
    for (const event of ["lost", "disconnect"] as const) {
      client.on(event, () => {
        this.#subscribed = false;
        void this.#resume();
      });
    }
  }

  async start(): Promise<void> {
    await this.#client.call("watch", {});
    if (!this.#subscribed) await this.#client.call("subscribe", {});
    this.#subscribed = true;
    await Promise.all([this.#loadRooms(), this.#loadPeers(), this.#loadPeople()]);
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#poll);
  }

  /** Fetches whatever a change of state calls for. */
  react(before: State): void {
    const { state } = this.#store;
    if (!state.online) return;
    const [was, is] = [before.timeline, state.timeline];
    if (is.epoch !== was.epoch || is.anchor !== was.anchor) this.#refresh.timeline.hurry();
    else if (is !== was || state.size !== before.size || state.view !== before.view)
      this.#refresh.timeline.request();
    if (is.messages !== was.messages) this.#refresh.delivery.request();
    if (showsFabric(state) && !showsFabric(before)) this.#refresh.peers.hurry();
    this.#noteRead();
  }

  async sendMarks(): Promise<void> {
    const marks = [...this.#unmarked];
    this.#unmarked.clear();
    await Promise.all(marks.map(([to, read]) => this.#client.call("mark", { to, read })));
  }

  #refresher(restMs: number, job: () => Promise<void>): Refresher {
    return new Refresher(
      restMs,
      async () => (this.#store.state.online && !this.#stopped ? job() : undefined),
      (error) => codeOf(error) !== "no_daemon" && this.#store.report(error),
    );
  }

  #noteRead(): void {
    const { state } = this.#store;
    const { cursor } = state.timeline;
    if (!cursor || !isReading(state)) return;
    const { unread, read } = conversationNamed(state, state.current);
    if (unread === 0 || positionOf(cursor) <= positionOf(read)) return;
    this.#unmarked.set(state.current, cursor);
    const counts = isStale(state.timeline) ? {} : { unread: 0, mentions: 0 };
    this.#store.update(() => withConversation(state, state.current, { read: cursor, ...counts }));
    this.#refresh.marks.request();
  }

  async #resume(): Promise<void> {
    if (!this.#store.state.online) return;
    this.#store.update((state) => ({ ...state, online: false }));
    const mentions = mentionsIn(this.#store.state);
    while (!this.#stopped) {
      try {
        const { user, node } = await this.#client.call("status", {});
        // Positions from a store that was wiped or restored would hide what is new.
        this.#store.update((state) => ({
          ...state,
          me: { user, node },
          timeline: { ...state.timeline, arrived: 0, ownArrived: 0 },
        }));
        await this.sendMarks().catch(() => {});
        await this.start();
        break;
      } catch {
        await sleep(redialMs, undefined, { ref: false });
      }
    }
    this.#deliveryChanged = true;
    this.#store.step((state) => {
      const { anchor, unread } = state.timeline;
      const missed = conversationNamed(state, state.current);
      const timeline = {
        ...headFor(state.timeline, anchor ? { at: "around", ...anchor } : { at: "newest" }),
        unread: missed.unread > 0 ? { after: missed.read, count: missed.unread } : unread,
      };
      const next = { ...state, online: true, notice: null, timeline };
      return mentionsIn(state) > mentions ? [next, { do: "ring" }] : [next];
    });
    // Whatever changed while these were being read was not acted on.
    for (const refresher of Object.values(this.#refresh)) refresher.request();
  }

  async #loadTimeline(): Promise<void> {
    for (let load = nextLoad(this.#store.state); load; load = nextLoad(this.#store.state)) {
      const asked = this.#store.state;
      const { epoch } = asked.timeline;
      try {
        const page = await fetchPage(this.#client, asked, load);
        this.#store.update((state) => takeLoaded(state, epoch, load, page));
      } catch (error) {
        if (codeOf(error) !== "not_found" || load.at === "newest") throw error;
        // Retention took the message that the view was holding on to.
        const at = load.at === "before" ? "oldest" : "newest";
        this.#store.update((state) =>
          state.timeline.epoch === epoch ? { ...state, timeline: headFor(state.timeline, { at }) } : state,
        );
      }
      // A flood would never let this end. Only a view that waits for its first page goes on without a rest.
      if (!this.#store.state.timeline.goal) return;
    }
  }

  async #loadRooms(): Promise<void> {
    const uncounted: Message[] = [];
    this.#uncounted = uncounted;
    try {
      // Else the answer would bring back counts that the user has just read away.
      await this.sendMarks();
      const answer = await this.#client.call("rooms", {});
      this.#store.update((state) => uncounted.reduce(count, takeRooms(state, answer)));
    } finally {
      this.#uncounted = undefined;
    }
  }

  async #loadDelivery(): Promise<void> {
    const { timeline, me, delivery } = this.#store.state;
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
    this.#store.update((state) => ({ ...state, delivery: known }));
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
      this.#store.update((state) => ({
        ...takePeers(state, peers, performance.now()),
        nodes,
        warnings: all,
      }));
      if (!showsFabric(this.#store.state)) return;
      const { ports } = await client.call("counters", {});
      this.#store.update((state) => takePorts(state, ports, performance.now()));
    } finally {
      const { state } = this.#store;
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
    this.#store.update((state) => ({ ...state, people }));
  }
}
