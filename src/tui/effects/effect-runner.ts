import type { Client, Result } from "../../client/index.js";
import { ChatError } from "../../errors.js";
import type { Message } from "../../protocol/model/message.js";
import { parseTarget } from "../../protocol/model/names.js";
import { conversationOf } from "../../protocol/model/visibility.js";
import { countsAsUnread } from "../state/authorship.js";
import { conversationNamed, switchTo, withConversation } from "../state/conversations.js";
import { endSearchLine, restoreDraft } from "../state/drafts.js";
import { abandonOpening, applyChoices, finishOpening } from "../state/key-bindings.js";
import type { Model } from "../state/model.js";
import { around } from "../state/scrolling.js";
import { applyHits, showsHits } from "../state/search.js";
import { type Effect, type State, showNotice, type TypedLine } from "../state/state.js";
import { requestPage } from "../state/timeline.js";
import { showChat } from "../state/views.js";
import { formatRtt } from "../text/format.js";
import { cut } from "../text/graphemes.js";
import { runConversationEffect } from "./conversation-effects.js";
import { pathsStartingWith, saveFile, type Transfer, uploadFile } from "./files.js";
import { UnconfirmedSends } from "./unconfirmed-sends.js";

const terminalEffects = ["ring", "notify", "redraw", "suspend", "quit"] as const;
type DaemonEffect = Exclude<Effect, { type: (typeof terminalEffects)[number] }>;
type Send = Extract<Effect, { type: "send" }>;

export function isDaemonEffect(effect: Effect): effect is DaemonEffect {
  return !terminalEffects.some((type) => type === effect.type);
}

/** Says so if a message has to wait, or went to a conversation that is not on the screen. */
function confirmSent(state: State, to: string, isElsewhere: boolean): State {
  const target = parseTarget(to);
  const peer = "node" in target ? state.peers.find(({ node }) => node === target.node) : undefined;
  if (peer && peer.state !== "up")
    return showNotice(state, `Queued for ${peer.node}, which is down.`, "warn");
  if (!isElsewhere) return state;
  return showNotice(
    state,
    to.endsWith(":") ? `Sent to ${to} (everyone on that node).` : `Sent to ${to}.`,
    "muted",
  );
}

/** Shows what the daemon's answer to a send says beyond success. */
function noteAnswer(state: State, { duplicate, warning }: Message): State {
  if (!duplicate) return warning ? showNotice(state, warning, "warn") : state;
  return showNotice(state, "That had been sent already, so it was not sent a second time.", "warn");
}

const pings = 5;
const hitsPerPage = 200;
/** The first unread message is in the store already, so it comes at once or was deleted. */
const unreadTimeoutMs = 2000;

/** Does what the user asked of the daemon or the disk, and puts the outcome in the state. */
export class EffectRunner {
  readonly #client: Client;
  readonly #model: Model;
  readonly #running = new Set<Promise<void>>();
  readonly #sends: UnconfirmedSends;
  #linesTaken = 0;
  #transfer: AbortController | undefined;

  constructor(client: Client, model: Model) {
    this.#client = client;
    this.#sends = new UnconfirmedSends(this.#client);
    this.#model = model;
  }

  start(effect: DaemonEffect): void {
    const running = this.#run(effect).catch((error) => this.#model.showError(error));
    this.#running.add(running);
    void running.then(() => this.#running.delete(running));
  }

  /** Cancels any file transfer, and resolves when the other effects have finished. */
  async finish(): Promise<void> {
    this.#cancelTransfer();
    await Promise.all(this.#running);
  }

  #cancelTransfer(): void {
    this.#transfer?.abort(new ChatError("invalid", "The transfer was cancelled."));
  }

  async #run(effect: DaemonEffect): Promise<void> {
    const [client, model] = [this.#client, this.#model];
    switch (effect.type) {
      case "send":
        return this.#send(effect);
      case "mark": {
        const { to, joined, muted } = effect;
        // Unread mentions would keep a conversation listed after it was left.
        const read = joined === false ? (await client.call("status", {})).cursor : undefined;
        const { warning } = await client.call("mark", { to, joined, muted, read });
        return model.update((state) => (warning ? showNotice(state, warning, "warn") : state));
      }
      case "open":
        return this.open(effect.to);
      case "delete":
        return void (await client.call("delete", { id: effect.id }));
      case "upload":
        return this.#runTransfer("sending", effect, async (transfer) => {
          const { to } = effect;
          const { file, text, version } = await uploadFile(client, effect.pathAndCaption, transfer);
          const answer = await this.#sends.send([model.state.me.node, to, text, version], { to, text, file });
          model.update((state) => noteAnswer(state, answer));
        });
      case "get":
        return this.#runTransfer("fetching", effect, async (transfer) => {
          const path = await saveFile(client, effect.id, effect.path, transfer);
          model.update((state) => showNotice(state, `Saved ${path}`, "good"));
        });
      case "cancelTransfer":
        return this.#cancelTransfer();
      case "ping":
        return this.#ping(effect.node);
      case "listPaths": {
        const { editor } = model.state;
        const completion = { start: effect.start, choices: await pathsStartingWith(effect.path), index: -1 };
        return model.update((state) => (state.editor === editor ? applyChoices(state, completion) : state));
      }
      case "search": {
        const { words, query, before } = effect;
        return this.#findHits(
          words,
          before,
          client.call("history", { ...query, before, limit: hitsPerPage }),
        );
      }
      case "mentions": {
        const { before } = effect;
        return this.#findHits("", before, client.call("mentions", { before, limit: hitsPerPage }));
      }
      case "readMentions":
        return void (await client.call("mentions.read", { ids: effect.ids }));
      case "react":
      case "topic":
      case "highlight":
      case "ignore": {
        const giveBack = this.#takeLine(effect);
        const outcome = await runConversationEffect(client, effect).catch((error) => {
          giveBack();
          throw error;
        });
        return model.update(outcome);
      }
      case "findUnread":
        return this.#findUnread();
    }
  }

  /** Follows `startOpening`. The user may have cancelled, or asked for another conversation, before the daemon answers. */
  async open(target: string): Promise<void> {
    const model = this.#model;
    const isWanted = () => model.state.opening?.to === target;
    const { to } = await this.#client.call("resolve", { to: target }).catch((error) => {
      if (isWanted()) model.update(abandonOpening);
      throw error;
    });
    if (!isWanted()) return;
    const joining = this.#client.call("mark", { to, joined: true });
    model.dispatch((state) => finishOpening(switchTo(withConversation(state, to, { joined: true }), to)));
    await joining;
  }

  /** If the first page fails, the view closes, because it would otherwise say for ever that it is searching. */
  async #findHits(
    words: string,
    before: string | undefined,
    answer: Promise<Result<"history">>,
  ): Promise<void> {
    const page = await answer.catch((error) => {
      this.#model.update((state) => {
        const { view } = state;
        return showsHits(view) && view.words === words && !view.hits ? endSearchLine(showChat(state)) : state;
      });
      throw error;
    });
    this.#model.update((state) => applyHits(state, words, before, page));
  }

  /** Returns the function that gives the line back to the user. */
  #takeLine({ typed: line, typedIn: name }: TypedLine): () => void {
    const serial = this.#linesTaken++;
    return () => this.#model.update((state) => restoreDraft(state, { name, line, serial }));
  }

  async #send({ to, text, replace, replyTo, typed, typedIn }: Send): Promise<void> {
    const asEdit = replace && !typed.startsWith("/edit ") ? `/edit ${typed}` : typed;
    // A reply comes back with its message's id, because another message may be the last by then.
    const line = replyTo ? `/reply ${replyTo} ${text}` : asEdit;
    const giveBack = this.#takeLine({ typed: line, typedIn });
    try {
      // An edit changes the text alone.
      const level = replace ? (await this.#client.call("message", { id: replace })).level : undefined;
      const what = [this.#model.state.me.node, to, text, replace ?? replyTo];
      const answer = await this.#sends.send(what, { to, text, level, replace, replyTo });
      this.#model.update((state) =>
        noteAnswer(replace ? state : confirmSent(state, answer.to, to !== typedIn), answer),
      );
      // Whoever speaks in a room that they only looked into wants to hear the answer.
      if (to === typedIn && !conversationNamed(this.#model.state, to).joined)
        this.start({ type: "mark", to, joined: true });
    } catch (error) {
      giveBack();
      throw error;
    } finally {
      this.#model.update((state) => ({ ...state, sending: state.sending - 1 }));
    }
  }

  async #runTransfer(
    verb: string,
    line: TypedLine,
    job: (transfer: Transfer) => Promise<void>,
  ): Promise<void> {
    const giveBack = this.#takeLine(line);
    if (this.#transfer) {
      giveBack();
      throw new ChatError("limit", "Another file is being transferred. Press Enter when it is done.");
    }
    const show = (transfer: string | null) =>
      this.#model.update((state) => (state.transfer === transfer ? state : { ...state, transfer }));
    this.#transfer = new AbortController();
    show(`${verb} a file`);
    try {
      await job({
        signal: this.#transfer.signal,
        onProgress: (name, bytes, size) =>
          show(`${verb} ${cut(name, 20)} ${Math.min(100, Math.floor((100 * bytes) / (size || 1)))}%`),
      });
    } catch (error) {
      if (!this.#transfer.signal.aborted) giveBack();
      throw error;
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
    this.#model.update((state) =>
      showNotice(state, `${over}, ${pings} round trips: min ${min}, median ${median}, max ${max}`),
    );
  }

  /** The first unread message is the first to have arrived, and only a subscription reads in that order. */
  async #findUnread(): Promise<void> {
    const { timeline, current: to, me } = this.#model.state;
    const { unread, epoch } = timeline;
    const none = () => this.#model.update((state) => showNotice(state, "Nothing here is unread.", "muted"));
    if (!unread) return none();
    const signal = AbortSignal.timeout(unreadTimeoutMs);
    const from = (start: object) => this.#client.subscribe({ to, present: false, signal, ...start });
    const fromOldest = () => from({ oldest: true });
    try {
      for await (const message of await (unread.after
        ? from({ after: unread.after }).catch(fromOldest)
        : fromOldest())) {
        if (!countsAsUnread(message, me) || conversationOf(message, me) !== to) continue;
        return this.#model.update((state) => {
          if (state.timeline.epoch !== epoch) return state;
          const going = requestPage(state.timeline, around(state, message.id));
          return { ...state, notice: null, timeline: { ...going, unread: { ...unread, count: 0 } } };
        });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
      none();
    }
  }
}
