import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import { isoTime } from "../../../protocol/model/message.js";
import { formatTarget } from "../../../protocol/model/names.js";
import type { Reader } from "../../../protocol/model/visibility.js";
import { escapeControls, quoted } from "../../../text/display.js";
import type { Blocks } from "../../admin/blocks.js";
import type { Heartbeats } from "../../heartbeats/heartbeats.js";
import type { Beat } from "../../heartbeats/records.js";
import type { Targets } from "../../messaging/targets.js";
import { checkScope, isInScope } from "../../messaging/visibility.js";
import { ChangeBudget } from "../../preferences/user-records.js";
import type { Handlers } from "../handlers.js";
import { withLogins } from "./logins.js";

interface HeartbeatServices {
  heartbeats: Pick<Heartbeats, "beat" | "end" | "listOf">;
  targets: Targets;
  blocks: Pick<Blocks, "check">;
}

const defaultKeepMs = 30 * 24 * 3_600_000;

function checkName(name: string): string {
  if (/^[^\p{Cc}\p{Cs}]+$/u.test(name) && name.trim()) return name;
  throw new ChatError("invalid", `${quoted(name)} is not a heartbeat's name. It must be one line of text.`);
}

export function heartbeatMethods({
  heartbeats,
  targets,
  blocks,
}: HeartbeatServices): Handlers<"heartbeat" | "heartbeat.done" | "heartbeats"> {
  const budget = new ChangeBudget(limits.beatsPerMinute, "call heartbeats through one node");

  function resolve(typed: string, reader: Reader) {
    const target = targets.resolve(typed);
    const to = checkScope(reader, formatTarget(target));
    if (!("node" in target)) return { target, to };
    throw new ChatError(
      "invalid",
      `A heartbeat tells a room, a person or a group. ${escapeControls(to)} depends on one node, which may be the one that fails.`,
    );
  }

  return {
    heartbeat: withLogins(targets, async (params: Params<"heartbeat">, { reader, token }) => {
      const { user } = reader;
      const { withinMs, keepMs = defaultKeepMs } = params;
      const { target, to } = resolve(params.to, reader);
      const request = { user, to, name: checkName(params.name), withinMs, keepMs, token: token?.id };
      if (targets.mayBeTypo(params.to, target, reader)) await targets.checkForTypo(params.to, target, reader);
      blocks.check(user);
      budget.take(user);
      const { watchers, call } = await new Promise<Beat>((resolve) => heartbeats.beat(request, resolve));
      const mayWarn = call === 0 && "user" in target && !reader.sendOnlyToken;
      const warning = mayWarn
        ? await targets.warnings.about(target, reader, "The heartbeat has begun")
        : undefined;
      return { watched: watchers.length > 1, warning };
    }),

    "heartbeat.done": withLogins(targets, ({ to, name }: Params<"heartbeat.done">, { reader }) => {
      const named = { user: reader.user, to: resolve(to, reader).to, name };
      return new Promise<{ known: boolean }>((resolve) =>
        heartbeats.end(named, (known) => resolve({ known })),
      );
    }),

    heartbeats: (_, { reader }) => ({
      heartbeats: heartbeats
        .listOf(reader.user)
        .filter(({ to }) => isInScope(reader, to))
        .map(({ to, name, missed, withinMs, leftMs, watchers: [node = ""], time }) => ({
          to,
          name,
          state: missed ? "missed" : "ok",
          withinMs,
          leftMs,
          node,
          time: isoTime(time),
        })),
    }),
  };
}
