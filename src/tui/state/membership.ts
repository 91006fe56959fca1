import { isGroupTarget } from "../../protocol/model/names.js";
import { conversationNamed } from "./conversations.js";
import { type State, showNotice } from "./state.js";
import { newTimeline, requestPage } from "./timeline.js";

/**
 * Loads the open group conversation again if the daemon now counts other messages in it than the window did, as it
 * does when the user joins or leaves the Unix group. The window stays there, because the user may be typing a line
 * that is meant for nobody else.
 */
export function followMembership(before: State, state: State): State {
  const { current, timeline } = state;
  if (!isGroupTarget(current)) return state;
  const { messages, lastTime } = conversationNamed(state, current);
  const was = conversationNamed(before, current);
  if (lastTime === null && was.lastTime !== null) {
    const emptied = { ...state, selected: null, timeline: newTimeline(timeline.epoch + 1, { at: "newest" }) };
    return showNotice(emptied, `You can no longer read these messages. You may have left the group.`, "warn");
  }
  if (messages === was.messages) return state;
  const { anchor } = timeline;
  return {
    ...state,
    timeline: requestPage(timeline, anchor ? { at: "around", ...anchor } : { at: "newest" }),
  };
}
