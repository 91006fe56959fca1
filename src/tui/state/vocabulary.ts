import { isRoomOrGroup, splitSender } from "../../protocol/model/names.js";
import type { Vocabulary } from "./completion.js";
import type { State } from "./state.js";

function knownSenders({ timeline, people }: State): string[] {
  const speakers = timeline.messages.filter(({ via }) => !via).map(({ from }) => from);
  return [...new Set([...speakers.reverse(), ...people.map(({ user, node }) => `${user}@${node}`)])];
}

/** Those who spoke last come first, and the user last. */
export function knownUsers(state: State): string[] {
  const partners = state.conversations
    .filter(({ kind }) => kind === "person")
    .map(({ name }) => name.slice(1));
  const users = [...knownSenders(state).map((sender) => splitSender(sender).user), ...partners];
  return [...new Set(users.filter((user) => user !== state.me.user)), state.me.user];
}

export function vocabularyOf(state: State, commands: string[]): Vocabulary {
  const nodes = new Set(state.nodes);
  return {
    commands,
    users: knownUsers(state),
    senders: knownSenders(state).filter((sender) => nodes.has(splitSender(sender).node)),
    rooms: state.conversations.map(({ name }) => name).filter(isRoomOrGroup),
    nodes: state.nodes.filter((node) => node !== state.me.node),
  };
}
