import { isRoomOrGroup, parseStoredTarget, parseTarget, splitSender, type Target } from "./names.js";

/** A user who reads messages, and the node that they are connected to. */
export interface Reader {
  user: string;
  node: string;
  /** If a token limits the reader to some targets, their canonical spellings. */
  scope?: readonly string[];
  /** If the reader has a send-only token, its id. Such a reader finds only the entries that were sent with it. */
  sendOnlyToken?: string;
  /** Whether the user is known to be in a Unix group now. A reader without it is in none. */
  isMember?(group: string): boolean;
}

interface Addressed {
  from: string;
  to: string;
  /** For a group, whether the origin checked that the sender was a member. Release 0.1.0 lets anyone send to one. */
  checked?: boolean;
}

export interface ParsedAddress {
  sender: string;
  /** Null if the target has a form from a later release. Nobody here is known to be in such an audience. */
  target: Target | null;
  checked: boolean;
}

export function parseAddress({ from, to, checked = false }: Addressed): ParsedAddress {
  return { sender: splitSender(from).user, target: parseStoredTarget(to), checked };
}

export function canRead({ sender, target, checked }: ParsedAddress, reader: Reader): boolean {
  if (!target) return false;
  if (target.kind === "group")
    return checked ? reader.isMember?.(target.group) === true : sender === reader.user;
  if (target.kind === "room" || sender === reader.user) return true;
  if (target.kind === "person") return target.user === reader.user;
  return target.node === reader.node && (target.kind === "node" || target.user === reader.user);
}

/** Returns the target that this reader would reply to, which is the room, the group or the other side of a direct message. */
export function conversationOf({ from, to }: Addressed, reader: Reader): string {
  if (isRoomOrGroup(to)) return to;
  const target = parseTarget(to);
  const sender = splitSender(from);
  switch (target.kind) {
    case "person":
      if (target.user !== reader.user) return to;
      // With an @ before it, a login that starts with % would name a group.
      return sender.user.startsWith("%") ? from : `@${sender.user}`;
    case "node":
      return target.node === reader.node ? `${sender.node}:` : to;
    case "user":
      return target.user === reader.user && target.node === reader.node ? from : to;
    default:
      return to;
  }
}

/**
 * Whether `history TARGET` and `tail TARGET` include a message. They do if it is addressed to the target or is part
 * of the conversation with it. The reader's own `@name` includes every direct message that was sent to them.
 */
export function belongsTo(message: Addressed, target: string, reader: Reader): boolean {
  if (message.to === target || conversationOf(message, reader) === target) return true;
  return target === `@${reader.user}` && message.to === `${reader.user}@${reader.node}`;
}

/** Returns a directory login such as `cy@ad.example` or `AD\cy` without its domain. */
export function shortName(user: string): string {
  return user.replace(/^.*\\(?=.)|(?<=.)@.*$/g, "");
}
