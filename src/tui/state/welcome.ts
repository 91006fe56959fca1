import type { Conversation } from "../../protocol/api/results.js";
import { generalRoom } from "../../protocol/model/names.js";
import type { State } from "./state.js";

/** The rooms that the user has not joined, with the busiest first. */
export function roomsToJoin({ conversations, current }: State): Conversation[] {
  return conversations
    .filter(({ kind, joined, name }) => kind === "room" && !joined && name !== current)
    .sort((a, b) => b.messages - a.messages);
}

/** Whether the user has never read or joined anything, on any node. */
export function isNewcomer({ conversations }: State): boolean {
  return conversations.every(
    ({ name, kind, read, joined }) => read === null && (!joined || kind !== "room" || name === generalRoom),
  );
}
