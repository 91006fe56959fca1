import { quoted } from "../../protocol/display.js";
import { ChatError } from "../../protocol/errors.js";
import {
  formatTarget,
  generalRoom,
  isUserName,
  parseNodeName,
  parseTarget,
  type Target,
} from "../../protocol/names.js";
import { nearest } from "../../protocol/nearest.js";
import { userId } from "../host.js";
import type { Parts } from "./handlers.js";

// Catches the targets that are well formed and almost surely not what was meant.

function findNode({ settings, store, network }: Parts, name: string): string | null {
  return name === settings.node || store.nodes.has(name) ? name : network.targets.nodeFor(name);
}

export function resolveNode(parts: Parts, text: string): string {
  const name = parseNodeName(text);
  const node = findNode(parts, name);
  if (node !== null) return node;
  const { settings, store, network } = parts;
  const suggestion = nearest(name, [...store.nodes.names, ...network.targets.configuredNames, settings.node]);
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

/** Whether the text would make a new room without saying `#`. If so, `checkNewRoom` must pass first. */
export function isNewBareRoom({ store }: Parts, text: string, target: Target): boolean {
  if (target.kind !== "room" || text.startsWith("#")) return false;
  const room = formatTarget(target);
  return room !== generalRoom && !store.tables.tally.threads.find(room, "");
}

export async function checkNewRoom(parts: Parts, text: string): Promise<void> {
  const name = text.toLowerCase();
  const refuse = (what: string, suggestion: string) =>
    new ChatError(
      "ambiguous_target",
      `${quoted(text)} is a ${what}, and no room has that name yet. Write ${suggestion} to reach the ${what}, or '#${name}' to make the room.`,
      { suggestion },
    );
  const node = findNode(parts, name);
  if (node !== null) throw refuse("node", `${node}:`);
  for (const user of new Set([text, name].filter(isUserName))) {
    const seen =
      parts.store.tables.tally.usageOf(user) > 0 ||
      parts.replica.directory.people.some((person) => person.user === user);
    if (seen || (await userId(user).catch(() => null)) !== null) throw refuse("user", `@${user}`);
  }
}
