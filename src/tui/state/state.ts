import type { Conversation, Peer, Person } from "../../protocol/api/results.js";
import type { Interests } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Tone } from "../text/spans.js";
import type { Completion } from "./completion.js";
import { type Draft, type Editor, emptyEditor } from "./editor.js";
import type { LinkHistory, PortsSample } from "./fabric.js";
import type { FabricMap, MapView } from "./fabric-map.js";
import type { Filter, Query } from "./filter.js";
import { emptyHistory, type InputHistory } from "./input-history.js";
import type { Search } from "./search.js";
import { type Anchor, newTimeline, type Timeline } from "./timeline.js";

/** Typed or pasted text, or a named key such as `ctrl-a`, `alt-1` or `pageup`. */
export type Key = { name: string; text?: undefined } | { name: "text"; text: string };

export interface Size {
  columns: number;
  rows: number;
}

/** What fills the middle of the window. `row` is the chosen row of a table, or the top row of a text. */
export type MainView =
  | { name: "chat" }
  /** The bare view holds the transcript still. `followed` says whether to follow new messages again afterwards. */
  | { name: "bare"; followed: boolean }
  | { name: "help" | "counters" | "rooms"; row: number }
  | { name: "fabric"; row: number; filter: string }
  | MapView
  | ({ name: "search" | "mentions" } & Search);

/** The line that asked for an effect, and its conversation. The line is given back if the effect fails. */
export interface TypedLine {
  typed: string;
  typedIn: string;
}

/** A line that came back to the conversation `name`. Calls fail in any order, so `serial` says which was sent first. */
export interface RestoredLine {
  name: string;
  line: string;
  serial: number;
}

/** Work for the daemon, the disk or the terminal. A reducer asks for it, and a hook carries it out. */
export type Effect =
  | ({
      type: "send";
      to: string;
      text: string;
      replace?: string | undefined;
      replyTo?: string | undefined;
    } & TypedLine)
  | { type: "mark"; to: string; joined?: boolean; muted?: boolean }
  | { type: "open"; to: string }
  | { type: "delete"; id: string }
  | ({ type: "upload"; to: string; pathAndCaption: string } & TypedLine)
  | ({ type: "get"; id: string; path: string } & TypedLine)
  | { type: "ping"; node: string }
  | { type: "listPaths"; start: number; path: string }
  | { type: "search"; words: string; query: Query; before?: string | undefined }
  | { type: "mentions"; before?: string | undefined }
  | { type: "readMentions"; ids: string[] }
  | ({ type: "react"; id: string; emoji: string; remove: boolean } & TypedLine)
  | ({ type: "topic"; to: string; text?: string | undefined } & TypedLine)
  | ({ type: "highlight" | "ignore"; change: { add?: string[]; remove?: string[] } } & TypedLine)
  | { type: "findUnread" }
  | { type: "cancelTransfer" }
  | { type: "ring" }
  | { type: "notify"; title: string; text: string }
  | { type: "redraw" }
  | { type: "suspend" }
  | { type: "quit" };

export interface State {
  me: Interests;
  size: Size;
  online: boolean;
  /** False while the terminal says that the user is looking elsewhere. */
  focused: boolean;
  /** Whether the terminal has ever said so, either way. */
  focusKnown: boolean;
  /** Whether mentions raise desktop notifications, and the window's title counts what is unread. */
  notifying: boolean;
  /** Set for a newcomer, until they send something or open another conversation. */
  welcoming: boolean;
  view: MainView;

  /** The conversations, in the order of the side pane. */
  conversations: readonly Conversation[];
  /** Their counts include every message that arrived up to this position. */
  counted: number;
  current: string;
  /** Where the user left off in the other conversations. */
  saved: ReadonlyMap<string, { draft: Draft; anchor: Anchor | null }>;
  timeline: Timeline;
  /** The message that /reply, /react, /edit, /delete and /get act on. */
  selected: string | null;
  /** Whether runs of similar messages are collapsed, unless `unfolded` is set. */
  collapsing: boolean;
  /** Whether runs and long messages are shown in full. */
  unfolded: boolean;
  /** The conversations that have a /filter. */
  filters: ReadonlyMap<string, Filter>;
  /** The state of each loaded message that the user sent from this node. */
  delivery: ReadonlyMap<string, "queued" | "delivered">;

  editor: Editor;
  history: InputHistory;
  /** The last few lines that could not be sent, and that were put back above a conversation's draft. */
  restored: readonly RestoredLine[];
  /** The draft that waits while the input line is used for a search. */
  setAside: Draft | null;
  completion: Completion | null;
  /** The message whose new text the editor holds. */
  editing: string | null;
  /** The message that the next line answers. */
  replying: Message | null;
  /** The message that the /reply or /react in the input line will act on. */
  aimedAt: Message | null;
  /** This effect is carried out if the next key is this one. */
  confirmation: { key: string; effect: Effect } | null;
  notice: { text: string; tone: Tone } | null;
  /** The conversation that the daemon has yet to confirm, and the keys that were typed for it meanwhile. */
  opening: { to: string; typedAhead: readonly Key[] } | null;
  /** Sends that the daemon has not answered yet. */
  sending: number;
  transfer: string | null;

  peers: readonly Peer[];
  links: ReadonlyMap<string, LinkHistory>;
  ports: PortsSample | null;
  map: FabricMap | null;
  nodes: readonly string[];
  people: readonly Person[];
  /** The daemon's warnings, such as a full disk. */
  warnings: readonly string[];
}

/** The next state, and the work that goes with it. */
export type Transition = [State, ...Effect[]];

export function initialState({ user, node }: Reader, size: Size, current: string): State {
  return {
    me: { user, node, highlights: [], ignored: [] },
    size,
    online: true,
    focused: true,
    focusKnown: false,
    notifying: true,
    welcoming: false,
    view: { name: "chat" },
    conversations: [],
    counted: 0,
    current,
    saved: new Map(),
    timeline: newTimeline(0, { at: "newest" }),
    selected: null,
    collapsing: true,
    unfolded: false,
    filters: new Map(),
    delivery: new Map(),
    editor: emptyEditor,
    history: emptyHistory,
    restored: [],
    setAside: null,
    completion: null,
    editing: null,
    replying: null,
    aimedAt: null,
    confirmation: null,
    notice: null,
    opening: null,
    sending: 0,
    transfer: null,
    peers: [],
    links: new Map(),
    ports: null,
    map: null,
    nodes: [],
    people: [],
    warnings: [],
  };
}

export function showNotice(state: State, text: string, tone: Tone = "plain"): State {
  return { ...state, notice: { text, tone } };
}

export function withTimeline(state: State, change: Partial<Timeline>): State {
  return { ...state, timeline: { ...state.timeline, ...change } };
}
