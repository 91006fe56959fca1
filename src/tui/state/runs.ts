// Turns a timeline's messages into the items that the transcript shows. A run of similar messages is one item, and so
// are the messages that the user has chosen to hide.
import type { Interests } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import { attentionOf, isMention } from "./authorship.js";
import { type Filter, passes } from "./filter.js";
import { similarityAmong } from "./similarity.js";
import type { State } from "./state.js";
import { type Loaded, placeOf } from "./timeline.js";

export interface Item {
  /** The message that is shown, which is the newest of those that the item stands for. */
  message: Loaded;
  /** Its index in the timeline. */
  index: number;
  /** Set if the item stands for a run. It shows only a count if the run is `hidden`. */
  run?: Run;
}

export interface Run {
  hidden: boolean;
  /** The indexes of its messages that are in memory. */
  members: number[];
  count: number;
  senders: Set<string>;
}

interface Rules {
  me: Interests;
  filter: Filter | undefined;
  collapses: boolean;
  /** This message is shown whatever it is, and ends its run. */
  selected: string | null;
}

/** Fewer similar messages than this are shown as they are. */
const shortestRun = 4;
/** Two programs may flood at once. So a repeat still counts if it is this close, with other messages in between. */
const interleaved = { messages: 32, ms: 60_000 };
/** One user's run is shown once for each node, unless it comes from more nodes than this. */
const mostNodesApart = 3;
/** The newest messages stay in memory one by one, because a fresh page has to overlap them. */
const keptWhole = 250;

const hiddenKey = "";
type Key = string | number | null;

const weightOf = ({ dropped }: Loaded) => 1 + (dropped?.count ?? 0);

function rulesOf({ me, filters, current, collapsing, unfolded, selected }: State): Rules {
  return { me, filter: filters.get(current), collapses: collapsing && !unfolded, selected };
}

/** Gives each message that is hidden or is part of a flood the key of its run. The rest get null. */
function keysOf(messages: readonly Loaded[], { me, filter, collapses, selected }: Rules): Key[] {
  const attention = attentionOf(me);
  const similarity = collapses ? similarityAmong(messages) : undefined;
  const repeats = new Map<Key, { weight: number; last: Message; at: number }>();
  let shown = 0;
  const found = messages.map((message) => {
    if (message.id !== selected && (attention.ignores(message) || (filter && !passes(filter, message))))
      return { key: hiddenKey, chain: { weight: shortestRun } };
    shown++;
    if (!similarity || message.deleted || message.replyTo || message.reactions || isMention(message, me))
      return null;
    const key = similarity(message);
    let chain = repeats.get(key);
    const between = chain ? shown - chain.at - 1 : 0;
    const isNear = ({ time }: Message) =>
      between <= interleaved.messages && Date.parse(message.time) - Date.parse(time) <= interleaved.ms;
    if (!chain || (between > 0 && !isNear(chain.last))) {
      chain = { weight: 0, last: message, at: shown };
      repeats.set(key, chain);
    }
    chain.weight += weightOf(message);
    chain.last = message;
    chain.at = shown;
    return { key, chain };
  });
  return found.map((each) => (each && each.chain.weight >= shortestRun ? each.key : null));
}

function runOf(messages: readonly Loaded[], members: number[], hidden: boolean): Run {
  const run = { hidden, members, count: 0, senders: new Set<string>() };
  for (const index of members) {
    const message = messages[index] as Loaded;
    run.count += weightOf(message);
    run.senders.add(message.from);
    for (const sender of message.dropped?.senders ?? []) run.senders.add(sender);
  }
  return run;
}

function splitByNode(messages: readonly Loaded[], run: Run): Run[] {
  const { hidden, members, senders } = run;
  if (hidden || senders.size === 1 || senders.size > mostNodesApart) return [run];
  return [...senders]
    .map((sender) => members.filter((index) => messages[index]?.from === sender))
    .map((own) => runOf(messages, own, false));
}

/** Any message that is not part of a flood ends every run, so what people say stays in its place among the alerts. */
function toItems(messages: readonly Loaded[], rules: Rules): Item[] {
  const items: Item[] = [];
  const itemAt = (index: number): Item => ({ message: messages[index] as Loaded, index });
  const open = new Map<Key, number[]>();
  const end = (key: Key, members: number[]) => {
    open.delete(key);
    for (const run of splitByNode(messages, runOf(messages, members, key === hiddenKey))) {
      if (run.hidden || run.count >= shortestRun) items.push({ ...itemAt(run.members.at(-1) ?? 0), run });
      else for (const index of run.members) items.push(itemAt(index));
    }
  };
  const endAll = () => {
    for (const [key, members] of open) end(key, members);
  };
  for (const [index, key] of keysOf(messages, rules).entries()) {
    if (key === null) {
      endAll();
      items.push(itemAt(index));
      continue;
    }
    const members = open.get(key) ?? [];
    members.push(index);
    open.set(key, members);
    if (messages[index]?.id === rules.selected) end(key, members);
  }
  endAll();
  return items.sort((a, b) => a.index - b.index);
}

const itemCache = new WeakMap<readonly Loaded[], { rules: Rules; items: Item[] }>();

export function itemsOf(state: State): Item[] {
  const { messages } = state.timeline;
  const rules = rulesOf(state);
  const known = itemCache.get(messages);
  if (known && (Object.keys(rules) as (keyof Rules)[]).every((name) => rules[name] === known.rules[name]))
    return known.items;
  const items = toItems(messages, rules);
  itemCache.set(messages, { rules, items });
  return items;
}

/** How many messages of the timeline are hidden by /ignore and /filter. */
export function countHidden(state: State): number {
  return itemsOf(state).reduce((sum, { run }) => sum + (run?.hidden ? run.count : 0), 0);
}

/**
 * Drops from memory the older messages that a run stands for, and leaves their number on its newest. A flood of any
 * length then cannot push out what came before it. The first message and the anchor stay, because pages start from them.
 */
export function compact(state: State, messages: readonly Loaded[]): readonly Loaded[] {
  if (messages.length <= keptWhole) return messages;
  const older = messages.slice(0, -keptWhole);
  const kept = new Map(older.entries());
  for (const { message, index, run } of toItems(older, rulesOf(state))) {
    const isSpare = (at: number) => at > 0 && at < index && older[at]?.id !== state.timeline.anchor?.id;
    const spare = run?.members.filter(isSpare) ?? [];
    if (spare.length === 0) continue;
    const { count, senders } = runOf(older, [...spare, index], false);
    const places = [...spare, index]
      .map((at) => older[at] as Loaded)
      .map((each) => each.dropped?.from ?? placeOf(each));
    kept.set(index, { ...message, dropped: { count: count - 1, senders, from: places.sort()[0] ?? "" } });
    for (const at of spare) kept.delete(at);
  }
  return kept.size === older.length ? messages : [...kept.values(), ...messages.slice(-keptWhole)];
}
