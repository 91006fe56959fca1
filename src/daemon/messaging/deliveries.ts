import { ChatError } from "../../errors.js";
import { defaultWaitMs } from "../../limits.js";
import type { WaitFor } from "../../protocol/api/methods.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import { formatDuration } from "../../text/units.js";
import type { Parts } from "../api/handlers.js";
import type { Session } from "../api/session.js";
import type { WaitCondition, WaitResult } from "../replication/waits.js";
import { notFound } from "./messages.js";
import { resolveNode } from "./targets.js";

const namesShown = 20;

/** Whom to wait for, fixed at this moment. A wait that could never end is refused before anything is sent. */
export function waitConditionOf(
  parts: Parts,
  waitFor: Exclude<WaitFor, false>,
  dest: string | null,
): WaitCondition {
  const named = Array.isArray(waitFor)
    ? [...new Set(waitFor.map((name) => resolveNode(parts, name)))]
    : waitFor;
  const condition = parts.replica.waits.waitConditionOf(named, dest);
  if (dest === null) return condition;
  const { node } = parts.settings;
  const possible =
    typeof condition === "number"
      ? condition === 1 && dest !== node
      : condition.every((name) => name === dest || name === node);
  if (possible) return [dest];
  throw new ChatError(
    "invalid",
    `A message for ${dest} is stored on its two ends only, so no other node can be waited for.`,
  );
}

function timedOut(
  { network }: Parts,
  condition: WaitCondition,
  result: WaitResult,
  timeoutMs: number,
  message: Message,
): ChatError {
  const unlinked =
    typeof condition === "number" ? network.peers().map(({ node, address }) => node ?? address ?? "") : [];
  const missing = [...new Set([...result.missing, ...unlinked])].filter(
    (node) => !result.nodes.includes(node),
  );
  const more = missing.length > namesShown ? ` and ${missing.length - namesShown} more` : "";
  const names =
    missing.length > 0
      ? `missing: ${missing.slice(0, namesShown).join(", ")}${more}`
      : "no other peer is linked";
  const count = typeof condition === "number" ? `${result.nodes.length} of ${condition} nodes have it; ` : "";
  const text = `Not delivered after ${formatDuration(timeoutMs)} (${count}${names}). The message stays queued.`;
  return new ChatError("timeout", text, { missing, nodes: result.nodes, message });
}

/** Resolves with the nodes that have it. */
export function waitFor(
  parts: Parts,
  message: Message,
  condition: WaitCondition,
  session: Session,
  timeoutMs = defaultWaitMs,
): Promise<string[]> {
  const { catalog, waits } = parts.replica;
  const id = parseMessageId(message.id);
  const log = id && catalog.logs.get(id.log);
  if (!id || !log) throw notFound(message.id);
  return new Promise((resolve, reject) => {
    const forget = session.whenDeparted(() => {
      cancel();
      reject(new ChatError("no_daemon", "The connection has closed."));
    });
    const cancel = waits.add(
      { log, seq: id.seq, condition, file: message.file !== undefined, timeoutMs },
      (result) => {
        forget();
        if (result.met) resolve(result.nodes);
        else reject(timedOut(parts, condition, result, timeoutMs, message));
      },
    );
  });
}
