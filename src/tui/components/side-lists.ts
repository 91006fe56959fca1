import type { Peer } from "../../protocol/api/results.js";
import { isRoomOrGroup } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { isReading, listedConversations } from "../state/conversations.js";
import type { State } from "../state/state.js";
import { formatRtt } from "../text/format.js";
import { span, spansWidth, type Tone, toneOfName } from "../text/spans.js";
import { linkStateMark, nodeLabel, transportLabel, unreadLabel } from "./labels.js";
import type { SideList, SideRow } from "./side-pane.js";

function listOf<T>(title: string, items: readonly T[], row: (item: T, index: number) => SideRow): SideList {
  return { title, length: items.length, row: (index) => row(items[index] as T, index) };
}

export function chatList(state: State): SideList {
  const conversations = listedConversations(state);
  const list = listOf("Chats", conversations, (conversation, index) => {
    const { name, unread, muted } = conversation;
    const isOpen = name === state.current;
    const tone: Tone = isOpen ? "selected" : muted ? "muted" : unread > 0 ? "strong" : "plain";
    const altKey = span(` ${index < 10 ? (index + 1) % 10 : " "}`, isOpen ? tone : "muted");
    const draft = state.saved.get(name)?.draft.text ? [span("✎", "muted")] : [];
    return {
      left: [altKey, span(` ${escapeControls(name)} `, tone), ...draft],
      right: isOpen && isReading(state) && !muted ? [] : unreadLabel(conversation),
    };
  });
  return { ...list, chosen: conversations.findIndex(({ name }) => name === state.current) };
}

export function otherRoomList(state: State): SideList {
  const listed = new Set(listedConversations(state));
  const rooms = state.conversations.filter((other) => isRoomOrGroup(other.name) && !listed.has(other));
  return listOf("Rooms to /join", rooms, ({ name }) => ({
    left: [span(`   ${escapeControls(name)}`, "muted")],
  }));
}

export function nodeList({ peers, online }: State, width: number): SideList {
  if (!online) {
    const row = (peer: Peer) => ({ left: [span(` ? ${nodeLabel(peer, width - 4)}`, "muted")] });
    return { ...listOf("Nodes", peers, row), note: "unknown" };
  }
  const list = listOf("Nodes", peers, (peer) => {
    const { state, rttUs } = peer;
    const right =
      state === "up"
        ? [transportLabel(peer), span(formatRtt(rttUs).padStart(6), "muted")]
        : [span(state, state === "down" ? "error" : "warn")];
    const name = nodeLabel(peer, width - 5 - spansWidth(right));
    return { left: [span(" "), linkStateMark(peer), span(` ${name}`)], right };
  });
  return { ...list, note: `${peers.filter(({ state }) => state === "up").length}/${peers.length} up` };
}

export function peopleList({ people, online }: State): SideList {
  return listOf("People", online ? people : [], ({ user, node }) => ({
    left: [span("   "), span(escapeControls(user), toneOfName(`${user}@${node}`)), span(`@${node}`, "muted")],
  }));
}
