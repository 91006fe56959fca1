import { deleteKindCode, type Entry, type LogInfo, reactionKindCode } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { FileInfo } from "../../../protocol/model/message.js";
import { isNodeName } from "../../../protocol/model/names.js";

/** The fields of `extra` that an entry of any kind may have. */
export interface Extra {
  file?: FileInfo;
  via?: string;
  /** The id of the send-only token that wrote the entry, and so may edit it on any node. */
  token?: string;
  /** On an entry for a group, the origin's note that it checked membership. */
  checked?: true;
  title?: string;
  tags?: string[];
  replyTo?: string;
  /** Who sent the message in `replyTo`, so that an answer can be recognised on a node that lacks that message. */
  replyToUser?: string;
  /** On a reaction outside a room, the `user@node` who sent its message. */
  sender?: string;
}

const none: Extra = {};
/** The account that all imported messages count against. No user can have this name. */
export const importAccount = ":imports";

function isFile(file: Partial<FileInfo> | null | undefined): file is FileInfo {
  if (typeof file?.name !== "string" || typeof file.sha256 !== "string") return false;
  // The hash becomes part of a path, so it must be checked strictly.
  return Number.isSafeInteger(file.size) && Number(file.size) >= 0 && /^[0-9a-f]{64}$/.test(file.sha256);
}

const isStrings = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === "string");

/** The JSON may come from a peer, so a malformed field is left out instead of being an error. */
export function parseExtra(json: string | null): Extra {
  if (json === null) return none;
  try {
    const fields = JSON.parse(json) as Record<string, unknown> & { file?: Partial<FileInfo> | null };
    const { file, checked, tags, replyTo } = fields;
    const extra: Extra = {};
    for (const name of ["via", "token", "title", "replyToUser", "sender"] as const) {
      const value = fields[name];
      if (typeof value === "string") extra[name] = value;
    }
    if (checked === true) extra.checked = checked;
    if (isFile(file)) extra.file = { name: file.name, size: file.size, sha256: file.sha256 };
    if (isStrings(tags)) extra.tags = tags;
    if (typeof replyTo === "string" && parseMessageId(replyTo)) extra.replyTo = replyTo;
    return extra;
  } catch {
    return none;
  }
}

/** Returns null if no field is set, which keeps the entry plain. */
export function formatExtra(extra: { [Name in keyof Extra]: Extra[Name] | undefined }): string | null {
  for (const name in extra) if (extra[name as keyof Extra] !== undefined) return JSON.stringify(extra);
  return null;
}

/** SQL for whether a row's `extra` has `checked`. */
export const isChecked = "iif(json_valid(extra), json_type(extra, '$.checked') IS 'true', false)";

export function withChecked(json: string | null): string {
  return JSON.stringify({ ...JSON.parse(json ?? "{}"), checked: true });
}

/**
 * Returns what an erased entry keeps of `extra`. It keeps `via`, so that an import never looks like a local user's,
 * and `checked`, so that the entry has the same readers on every node.
 */
export function erasedExtra(json: string | null): string | null {
  const { via, checked } = parseExtra(json);
  return via === undefined && !checked ? null : JSON.stringify({ via, checked });
}

/** Returns the account whose share of the store the entry counts against. */
export function accountOf({ user, extra }: Pick<Entry, "user" | "extra">): string {
  return parseExtra(extra).via === undefined ? user : importAccount;
}

/** Returns the fields that only an administrator's delete has, or null for any other entry. */
export function adminDeleteOf({
  kind,
  extra,
}: Pick<Entry, "kind" | "extra">): { deletedBy: string; origin: string } | null {
  if (kind !== deleteKindCode || extra === null) return null;
  try {
    const { deletedBy, origin } = JSON.parse(extra) as Record<string, unknown>;
    return typeof deletedBy === "string" && typeof origin === "string" && isNodeName(origin)
      ? { deletedBy, origin }
      : null;
  } catch {
    return null;
  }
}

/** Returns `user@node`. An administrator's delete has the original's sender, so that it is in the same conversation. */
export function senderOf(entry: Entry, log: Pick<LogInfo, "origin">): string {
  return `${entry.user}@${adminDeleteOf(entry)?.origin ?? log.origin}`;
}

/** Returns the sender who, with the target, decides who may read the entry. A reaction has its message's readers. */
export function audienceSenderOf(entry: Pick<Entry, "kind" | "extra">, sender: string): string {
  return (entry.kind === reactionKindCode && parseExtra(entry.extra).sender) || sender;
}
