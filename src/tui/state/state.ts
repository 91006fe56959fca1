import type { Conversation, Peer, Person } from "../../protocol/api/results.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Completion } from "../input/completion.js";
import { type Draft, type Editor, emptyEditor } from "../input/editor.js";
import { emptyRecall, type Recall } from "../input/recall.js";
import type { Tone } from "../text/spans.js";
import type { LinkHistory, PortsSample } from "./fabric.js";
import type { Search } from "./search.js";
import { type Anchor, newTimeline, type Timeline } from "./timeline.js";

export interface Size {
  columns: number;
  rows: number;
}

/** What fills the middle of the window. `row` is the chosen row of a table, or the top row of a text. */
export type View =
  | { name: "chat" }
  /** It holds the transcript still. If that `followed` new messages before, it will again. */
  | { name: "bare"; followed: boolean }
  | { name: "help" | "counters"; row: number }
  | { name: "fabric"; row: number; filter: string }
  | ({ name: "search" } & Search);

/** Work for the daemon, the disk or the terminal, which the pure functions ask for and never do. */
export type Action =
  | { do: "send"; to: string; text: string; replace?: string | undefined; typed: string; typedIn: string }
  | { do: "mark"; to: string; joined?: boolean; muted?: boolean }
  | { do: "open"; to: string }
  | { do: "delete"; id: string }
  | { do: "upload"; to: string; path: string }
  | { do: "get"; id: string; path: string }
  | { do: "ping"; node: string }
  | { do: "listPaths"; start: number; path: string }
  | { do: "search"; words: string; before?: string | undefined }
  | { do: "findUnread" }
  | { do: "cancelTransfer" }
  | { do: "ring" }
  | { do: "redraw" }
  | { do: "suspend" }
  | { do: "quit" };

export interface State {
  me: Reader;
  size: Size;
  online: boolean;
  /** False while the terminal says that the user is looking elsewhere. */
  focused: boolean;
  view: View;

  /** In the order of the side pane. */
  conversations: readonly Conversation[];
  /** The arrival position that their counts reach. */
  counted: number;
  current: string;
  /** Where the user left off in the other conversations. */
  places: ReadonlyMap<string, { draft: Draft; anchor: Anchor | null }>;
  timeline: Timeline;
  /** The message that /edit, /delete and /get act on. */
  selected: string | null;
  unfolded: boolean;
  /** Of the loaded messages that the user sent from this node. */
  delivery: ReadonlyMap<string, "queued" | "delivered">;

  editor: Editor;
  recall: Recall;
  completion: Completion | null;
  /** The message whose new text the editor holds. */
  editing: string | null;
  /** Done if the next key is this one. */
  offer: { key: string; action: Action } | null;
  notice: { text: string; tone: Tone } | null;
  /** Sends that the daemon has not answered yet. */
  sending: number;
  transfer: string | null;

  peers: readonly Peer[];
  links: ReadonlyMap<string, LinkHistory>;
  ports: PortsSample | null;
  nodes: readonly string[];
  people: readonly Person[];
  /** The daemon's own, such as a full disk. */
  warnings: readonly string[];
}

/** The next state, and the work that goes with it. */
export type Step = [State, ...Action[]];

export function initialState(me: Reader, size: Size, current: string): State {
  return {
    me,
    size,
    online: true,
    focused: true,
    view: { name: "chat" },
    conversations: [],
    counted: 0,
    current,
    places: new Map(),
    timeline: newTimeline(0, { at: "newest" }),
    selected: null,
    unfolded: false,
    delivery: new Map(),
    editor: emptyEditor,
    recall: emptyRecall,
    completion: null,
    editing: null,
    offer: null,
    notice: null,
    sending: 0,
    transfer: null,
    peers: [],
    links: new Map(),
    ports: null,
    nodes: [],
    people: [],
    warnings: [],
  };
}

export function tell(state: State, text: string, tone: Tone = "plain"): State {
  return { ...state, notice: { text, tone } };
}

export function withTimeline(state: State, change: Partial<Timeline>): State {
  return { ...state, timeline: { ...state.timeline, ...change } };
}
