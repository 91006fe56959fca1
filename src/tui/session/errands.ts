import { randomUUID } from "node:crypto";
import type { Client } from "../../client/index.js";
import { ChatError, codeOf } from "../../errors.js";
import { isNews } from "../state/authorship.js";
import { conversationNamed, giveBack, switchTo, withConversation } from "../state/conversations.js";
import { takeChoices } from "../state/press.js";
import { around } from "../state/scrolling.js";
import { takeHits } from "../state/search.js";
import { type Action, tell } from "../state/state.js";
import { headFor } from "../state/timeline.js";
import { formatRtt } from "../text/figures.js";
import { cut } from "../text/graphemes.js";
import { pathsStartingWith, saveFile, sendFile, type Transfer } from "./files.js";
import type { Store } from "./store.js";

export type Errand = Exclude<Action, { do: "ring" | "redraw" | "suspend" | "quit" }>;
type Send = Extract<Action, { do: "send" }>;

const pings = 5;
const hitsPerPage = 200;
/** The first unread message is in the store already, so it comes at once or was deleted. */
const unreadPatienceMs = 2000;

/** Does what the user asked of the daemon or the disk, and puts the outcome in the state. */
export class Errands {
  readonly #client: Client;
  readonly #store: Store;
  readonly #running = new Set<Promise<void>>();
  /** A send whose answer was lost may have been stored. Its key makes a second try safe. */
  #unanswered: { what: string; once: string } | undefined;
  #transfer: AbortController | undefined;

  constructor(client: Client, store: Store) {
    this.#client = client;
    this.#store = store;
  }

  start(errand: Errand): void {
    const running = this.#run(errand).catch((error) => this.#store.report(error));
    this.#running.add(running);
    void running.then(() => this.#running.delete(running));
  }

  /** Drops a transfer, and resolves once the rest is done. */
  async finish(): Promise<void> {
    this.#cancelTransfer();
    await Promise.all(this.#running);
  }

  #cancelTransfer(): void {
    this.#transfer?.abort(new ChatError("invalid", "The transfer was cancelled."));
  }

  async #run(errand: Errand): Promise<void> {
    const [client, store] = [this.#client, this.#store];
    switch (errand.do) {
      case "send":
        return this.#send(errand);
      case "mark": {
        const { to, joined, muted } = errand;
        // Unread mentions would keep a conversation listed after it was left.
        const read = joined === false ? (await client.call("status", {})).cursor : undefined;
        return void (await client.call("mark", { to, joined, muted, read }));
      }
      case "open":
        return this.open(errand.to);
      case "delete":
        return void (await client.call("delete", { id: errand.id }));
      case "upload":
        return this.#carry("sending", (transfer) => sendFile(client, errand.to, errand.path, transfer));
      case "get":
        return this.#carry("fetching", async (transfer) => {
          const path = await saveFile(client, errand.id, errand.path, transfer);
          store.update((state) => tell(state, `Saved ${path}`, "good"));
        });
      case "cancelTransfer":
        return this.#cancelTransfer();
      case "ping":
        return this.#ping(errand.node);
      case "listPaths": {
        const { editor } = store.state;
        const completion = { start: errand.start, choices: await pathsStartingWith(errand.path), index: -1 };
        return store.update((state) => (state.editor === editor ? takeChoices(state, completion) : state));
      }
      case "search": {
        const { words, before } = errand;
        const page = await client.call("history", { search: words, before, limit: hitsPerPage });
        return store.update((state) => takeHits(state, words, before, page));
      }
      case "findUnread":
        return this.#findUnread();
    }
  }

  async open(target: string): Promise<void> {
    const { to } = await this.#client.call("resolve", { to: target });
    this.#store.update((state) => switchTo(withConversation(state, to, { joined: true }), to));
    await this.#client.call("mark", { to, joined: true });
  }

  async #send({ to, text, replace, typed, typedIn }: Send): Promise<void> {
    const what = JSON.stringify([to, text, replace]);
    const once = this.#unanswered?.what === what ? this.#unanswered.once : randomUUID();
    this.#unanswered = undefined;
    try {
      // An edit changes the text alone.
      const level = replace ? (await this.#client.call("message", { id: replace })).level : undefined;
      await this.#client.call("send", { to, text, level, replace, once });
      if (to !== typedIn && !replace) this.#store.update((state) => tell(state, `Sent to ${to}.`, "muted"));
      // Whoever speaks in a room that they only looked into wants to hear the answer.
      if (to === typedIn && !conversationNamed(this.#store.state, to).joined)
        this.start({ do: "mark", to, joined: true });
    } catch (error) {
      if (codeOf(error) === "no_daemon") this.#unanswered = { what, once };
      const line = replace && !typed.startsWith("/edit ") ? `/edit ${typed}` : typed;
      this.#store.update((state) => giveBack(state, typedIn, line));
      throw error;
    } finally {
      this.#store.update((state) => ({ ...state, sending: state.sending - 1 }));
    }
  }

  async #carry(verb: string, job: (transfer: Transfer) => Promise<void>): Promise<void> {
    if (this.#transfer) throw new ChatError("limit", "One file at a time. Ctrl-C cancels the one under way.");
    const show = (transfer: string | null) =>
      this.#store.update((state) => (state.transfer === transfer ? state : { ...state, transfer }));
    this.#transfer = new AbortController();
    show(`${verb} a file`);
    try {
      await job({
        signal: this.#transfer.signal,
        onProgress: (name, bytes, size) =>
          show(`${verb} ${cut(name, 20)} ${Math.min(100, Math.floor((100 * bytes) / (size || 1)))}%`),
      });
    } finally {
      this.#transfer = undefined;
      show(null);
    }
  }

  async #ping(name: string): Promise<void> {
    const answers = [];
    while (answers.length < pings) answers.push(await this.#client.call("ping", { node: name }));
    const times = answers.map(({ rttUs }) => rttUs).sort((a, b) => a - b);
    const [min, median, max] = [times[0], times[pings >> 1], times.at(-1)].map((us) => formatRtt(us ?? null));
    const over = `${answers[0]?.node} over ${answers[0]?.transport.toUpperCase()}`;
    this.#store.update((state) =>
      tell(state, `${over}, ${pings} round trips: min ${min}, median ${median}, max ${max}`),
    );
  }

  /** Unread goes by arrival, which only a subscription follows. */
  async #findUnread(): Promise<void> {
    const { timeline, current: to, me } = this.#store.state;
    const { unread, epoch } = timeline;
    const none = () => this.#store.update((state) => tell(state, "Nothing here is unread.", "muted"));
    if (!unread) return none();
    const signal = AbortSignal.timeout(unreadPatienceMs);
    const from = (start: object) => this.#client.subscribe({ to, present: false, signal, ...start });
    const fromOldest = () => from({ oldest: true });
    try {
      for await (const message of await (unread.after
        ? from({ after: unread.after }).catch(fromOldest)
        : fromOldest())) {
        if (!isNews(message, me)) continue;
        return this.#store.update((state) => {
          if (state.timeline.epoch !== epoch) return state;
          const going = headFor(state.timeline, around(state, message.id));
          return { ...state, notice: null, timeline: { ...going, unread: { ...unread, count: 0 } } };
        });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
      none();
    }
  }
}
