import { ChatError } from "../../errors.js";
import {
  formatTarget,
  generalRoom,
  isUserName,
  parseNodeName,
  parseTarget,
  splitSender,
  type Target,
} from "../../protocol/model/names.js";
import { escapeControls, quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import type { Parts } from "../api/handlers.js";
import { userId } from "../system/host.js";

// Catches the targets that are well formed and almost surely not what was meant.

function findNode({ settings, store, network }: Parts, name: string): string | null {
  return name === settings.node || store.nodes.has(name) ? name : network.nodeForHost(name);
}

export function resolveNode(parts: Parts, text: string): string {
  const name = parseNodeName(text);
  const node = findNode(parts, name);
  if (node !== null) return node;
  const { settings, store, network } = parts;
  const names = [...store.nodes.names, ...network.configuredNames, settings.node];
  const suggestion = nearest(name.split(".")[0] ?? name, names);
  throw new ChatError(
    "unknown_node",
    `No node named ${quoted(name)} is known or configured. Did you mean ${suggestion}? \`rdma-chat peers\` lists them.`,
    { suggestion },
  );
}

// A busy sender names one target again and again.
let last = { text: generalRoom, target: parseTarget(generalRoom) };

export function resolveTarget(parts: Parts, text: string): Target {
  if (text !== last.text) last = { text, target: parseTarget(text) };
  const { target } = last;
  return "node" in target ? { ...target, node: resolveNode(parts, target.node) } : target;
}

function isSeen({ store, replica }: Parts, user: string): boolean {
  return (
    store.tables.tally.usageOf(user) > 0 || replica.directory.people.some((person) => person.user === user)
  );
}

async function isUser(parts: Parts, user: string): Promise<boolean> {
  return isUserName(user) && (isSeen(parts, user) || (await userId(user).catch(() => null)) !== null);
}

/** Whether `checkSlip` must pass first: for a new room without `#`, and for an odd name of a stranger. */
export function mayBeSlip(parts: Parts, text: string, target: Target): boolean {
  if (target.kind === "node") return false;
  if (target.kind !== "room") {
    return (
      (/[A-Z,@]/.test(target.user) || findNode(parts, target.user) !== null) && !isSeen(parts, target.user)
    );
  }
  if (text.startsWith("#")) return false;
  const room = formatTarget(target);
  return room !== generalRoom && !parts.store.tables.tally.threads.find(room, "");
}

export function checkSlip(parts: Parts, text: string, target: Target): Promise<void> {
  return "user" in target ? checkAddressee(parts, target) : checkNewRoom(parts, text);
}

/** An unknown name may be a user of another node, so it is refused only where it has a likelier reading. */
async function checkAddressee(parts: Parts, target: Extract<Target, { user: string }>): Promise<void> {
  const { user } = target;
  if (await isUser(parts, user)) return;
  const refuse = (remedy: string, suggestion?: string) =>
    new ChatError("ambiguous_target", `No user named ${quoted(user)} is known here. ${remedy}`, {
      suggestion,
    });
  const suggest = (suggestion: string) => refuse(`Did you mean ${suggestion}?`, suggestion);
  if (user.includes(",")) throw refuse("A message has one target: send it to each in turn, or to a room.");
  const lower = user.toLowerCase();
  if (await isUser(parts, lower)) throw suggest(formatTarget({ ...target, user: lower }));
  if (target.kind !== "person") return;
  if (findNode(parts, lower) !== null) throw suggest(`${lower}:`);
  if (findNode(parts, splitSender(lower).node) !== null) throw suggest(user);
}

async function checkNewRoom(parts: Parts, text: string): Promise<void> {
  const name = text.toLowerCase();
  const refuse = (problem: string, remedy: string, suggestion?: string) =>
    new ChatError(
      "ambiguous_target",
      `${quoted(text)} ${problem}, and no room has that name yet. ${remedy}, or write ${escapeControls(`'#${name}'`)} to make the room.`,
      { suggestion },
    );
  const reach = (problem: string, suggestion: string) =>
    refuse(problem, `Write ${suggestion} for that`, suggestion);
  if (name.includes(",")) throw refuse("is a list", "Send to each target in turn");
  // As in gpu01:/tmp and gpu01.cluster.example.
  const host = findNode(parts, name) === null ? (name.split(/[:.]/)[0] ?? "") : name;
  const node = findNode(parts, host);
  if (node !== null) throw reach(host === name ? "is a node" : "starts with a node's name", `${node}:`);
  for (const user of new Set([text, name]))
    if (await isUser(parts, user)) throw reach("is a user", `@${user}`);
}
