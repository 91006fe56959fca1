import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Scheduled } from "../../../protocol/api/job-methods.js";
import type { Params } from "../../../protocol/api/methods.js";
import { isoTime } from "../../../protocol/model/message.js";
import { formatTarget } from "../../../protocol/model/names.js";
import { quoted } from "../../../text/display.js";
import { formatDuration } from "../../../text/units.js";
import type { Blocks } from "../../admin/blocks.js";
import type { Schedule } from "../../jobs/schedule.js";
import { checkText } from "../../messaging/publisher.js";
import type { Sender } from "../../messaging/sender.js";
import type { Targets } from "../../messaging/targets.js";
import { checkScope, isInScope } from "../../messaging/visibility.js";
import type { Handlers } from "../handlers.js";
import { withLogins } from "./logins.js";

interface ScheduleServices {
  schedule: Pick<Schedule, "add" | "of" | "find" | "cancel">;
  sender: Pick<Sender, "replyFields">;
  targets: Targets;
  blocks: Pick<Blocks, "check">;
}

function dueOf({ at, inMs }: Params<"schedule">): number {
  if ((at === undefined) === (inMs === undefined))
    throw new ChatError("invalid", "Give either `at` or `inMs`.");
  const now = Date.now();
  const due = at === undefined ? now + (inMs ?? 0) : Date.parse(at);
  if (due < now)
    throw new ChatError("invalid", `${at} is in the past. This node's clock says ${isoTime(now)}.`);
  if (due - now <= limits.scheduleAheadMs) return due;
  throw new ChatError("invalid", `A message can wait for at most ${formatDuration(limits.scheduleAheadMs)}.`);
}

export function scheduleMethods({
  schedule,
  sender,
  targets,
  blocks,
}: ScheduleServices): Handlers<"schedule" | "scheduled" | "scheduled.cancel"> {
  return {
    schedule: withLogins(targets, async (params: Params<"schedule">, { reader, token }) => {
      const { level = "info", title, tags } = params;
      const target = targets.resolveToSend(params.to);
      const to = checkScope(reader, formatTarget(target));
      const [text, due] = [checkText(params.text, false), dueOf(params)];
      const replyTo = params.replyTo && sender.replyFields(params.replyTo, to, reader).replyTo;
      if (targets.mayBeTypo(params.to, target, reader)) await targets.checkForTypo(params.to, target, reader);
      blocks.check(reader.user);
      // A send-only token has keys of its own, as it does for `send`.
      const once =
        params.once && reader.sendOnlyToken ? `${reader.sendOnlyToken} ${params.once}` : params.once;
      return schedule.add(reader.user, due, {
        to,
        text,
        level,
        title,
        tags,
        replyTo,
        once,
        token: token?.id,
      });
    }),

    scheduled({ skip = 0 }, { reader }) {
      const messages: Scheduled[] = [];
      let [seen, bytes] = [0, 0];
      for (const message of schedule.of(reader.user)) {
        if (!isInScope(reader, message.to) || seen++ < skip) continue;
        if (messages.length === limits.pageMessages || bytes >= limits.pageBytes)
          return { messages, more: true };
        messages.push(message);
        bytes += Buffer.byteLength(message.text);
      }
      return { messages, more: false };
    },

    async "scheduled.cancel"({ id }, { reader }) {
      const message = schedule.find(reader.user, id);
      if (!message || !isInScope(reader, message.to)) {
        throw new ChatError(
          "not_found",
          `No message of yours waits on this node with the id ${quoted(id)}. It may have been sent, or be on another node.`,
        );
      }
      await schedule.cancel(reader.user, id);
      return message;
    },
  };
}
