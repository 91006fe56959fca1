import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";

export type Target =
  | { kind: "room"; room: string }
  | { kind: "group"; group: string }
  | { kind: "person"; user: string }
  | { kind: "node"; node: string }
  | { kind: "user"; user: string; node: string };

export const generalRoom = "#general";

const nodePattern = new RegExp(`^[a-z0-9_][a-z0-9._-]{0,${limits.nodeNameLength - 1}}$`);
// Directory services hand out names such as alice@corp.example and CORP\alice.
const userPattern = new RegExp(`^[^\\s\\p{C}:#@][^\\s\\p{C}:]{0,${limits.userNameLength - 1}}$`, "u");
const roomPattern = new RegExp(`^[^\\s\\0\\p{Cs}]{1,${limits.roomNameLength}}$`, "u");

export function isNodeName(name: string): boolean {
  return nodePattern.test(name);
}

export function isUserName(name: string): boolean {
  return userPattern.test(name);
}

export function parseNodeName(text: string): string {
  const name = text.toLowerCase();
  if (isNodeName(name)) return name;
  throw new ChatError(
    "invalid",
    `${quoted(text)} is not a node name. Use 1 to ${limits.nodeNameLength} letters, digits, dots, dashes or underscores.`,
  );
}

/** A login may have spaces inside it. The daemon knows such a user by their uid, and looks it up. */
function parseUserName(text: string): string {
  if (isUserName(text.replace(/(?<=.) (?=.)/g, "_"))) return text;
  throw new ChatError(
    "invalid",
    `${quoted(text)} is not a user name. Use 1 to ${limits.userNameLength} characters, with no colon, and no space at either end.`,
  );
}

function parseRoomName(text: string): string {
  const name = text.toLowerCase().normalize("NFC");
  if (roomPattern.test(name)) return name;
  throw new ChatError(
    "invalid",
    `${quoted(text)} is not a room name. Use 1 to ${limits.roomNameLength} characters, with no space.`,
  );
}

/**
 * Release 0.1.0 takes `%GROUP` for a user's name, and all of its reads fail once it has stored one with a space.
 * So a space is written as in a URL.
 */
function escapeGroupName(group: string): string {
  return group.replace(/[ %]/g, encodeURIComponent);
}

function parseGroupName(text: string): string {
  const name = text.replace(/%2[05]/g, decodeURIComponent);
  if (name !== "" && name === name.trim() && isUserName(`%${escapeGroupName(name)}`)) return name;
  throw new ChatError(
    "invalid",
    `${quoted(text)} is not a group name. Use 1 to ${limits.groupNameLength} characters, with no colon, and no space at either end. A space or a % counts as three.`,
  );
}

export function isGroupTarget(text: string): boolean {
  return text.startsWith("@%");
}

/** Whether the target is a room or a group, which is one conversation for everyone who can read it. */
export function isRoomOrGroup(to: string): boolean {
  return to.startsWith("#") || isGroupTarget(to);
}

/** Lists show #general first, then the other rooms, then groups, and then direct conversations. */
export function conversationRank({ name, kind }: { name: string; kind: Target["kind"] }): number {
  return name === generalRoom ? 0 : kind === "room" ? 1 : kind === "group" ? 2 : 3;
}

/** Reads `ops`, `#ops`, `@%team`, `@alice`, `node2:` or `alice@node2`. */
export function parseTarget(text: string): Target {
  if (text.startsWith("#")) return { kind: "room", room: parseRoomName(text.slice(1)) };
  if (isGroupTarget(text)) return { kind: "group", group: parseGroupName(text.slice(2)) };
  if (text.startsWith("@")) return { kind: "person", user: parseUserName(text.slice(1)) };
  if (text.includes("@")) {
    const { user, node } = splitSender(text);
    return { kind: "user", user: parseUserName(user), node: parseNodeName(node) };
  }
  if (text.endsWith(":")) return { kind: "node", node: parseNodeName(text.slice(0, -1)) };
  return { kind: "room", room: parseRoomName(text) };
}

/** Reads the target of a stored entry. Returns null for a form that only a later release writes, such as `team:blue`. */
export function parseStoredTarget(text: string): Target | null {
  try {
    const target = parseTarget(text);
    if (target.kind === "room") return text.startsWith("#") ? target : null;
    return formatTarget(target) === text && !text.includes(" ") ? target : null;
  } catch {
    return null;
  }
}

/** Returns the group that a stored target names, or null if it names none. */
export function groupOf(to: string): string | null {
  const target = isGroupTarget(to) ? parseStoredTarget(to) : null;
  return target?.kind === "group" ? target.group : null;
}

/** Returns the canonical spelling, which is stored and is shown as a message's `to`. */
export function formatTarget(target: Target): string {
  switch (target.kind) {
    case "room":
      return `#${target.room}`;
    case "group":
      return `@%${escapeGroupName(target.group)}`;
    case "person":
      return `@${target.user}`;
    case "node":
      return `${target.node}:`;
    case "user":
      return `${target.user}@${target.node}`;
  }
}

export function splitSender(sender: string): { user: string; node: string } {
  const at = sender.lastIndexOf("@");
  return at < 0 ? { user: sender, node: "" } : { user: sender.slice(0, at), node: sender.slice(at + 1) };
}

/** `wanted` may be `alice`, `@alice`, `alice@node1` or `node1:`. */
export function isSender(wanted: string, from: string): boolean {
  const { user, node } = splitSender(from);
  if (wanted.endsWith(":")) return wanted.toLowerCase() === `${node}:`;
  const named = splitSender(wanted);
  return (
    wanted === user || wanted === `@${user}` || (named.user === user && named.node.toLowerCase() === node)
  );
}
