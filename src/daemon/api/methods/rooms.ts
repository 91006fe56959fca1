import { ChatError } from "../../../errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import { formatTarget, isRoomOrGroup } from "../../../protocol/model/names.js";
import { escapeControls } from "../../../text/display.js";
import type { Blocks } from "../../admin/blocks.js";
import type { Conversations } from "../../messaging/conversations.js";
import type { Targets } from "../../messaging/targets.js";
import type { Topics } from "../../messaging/topics.js";
import { checkScope } from "../../messaging/visibility.js";
import type { ChangeNotifier } from "../change-notifier.js";
import type { Handlers } from "../handlers.js";
import { withLogins } from "./logins.js";

interface RoomServices {
  targets: Targets;
  conversations: Conversations;
  topics: Topics;
  blocks: Pick<Blocks, "check">;
  changes: Pick<ChangeNotifier, "notify">;
}

export function roomMethods(services: RoomServices): Handlers<"rooms" | "mark" | "topic"> {
  const { targets, conversations, topics, blocks, changes } = services;
  return {
    rooms: (_, { reader }) => conversations.list(reader),

    mark: withLogins(targets, (params: Params<"mark">, { reader }) => {
      const result = conversations.mark(reader, params);
      changes.notify("rooms", reader.user);
      return result;
    }),

    // `guardGroups` has refused anyone who is not a member of the group.
    async topic({ to: typed, text }, { reader }) {
      const target = targets.resolve(typed);
      const to = checkScope(reader, formatTarget(target));
      if (!isRoomOrGroup(to))
        throw new ChatError(
          "invalid",
          `Only rooms and groups have topics, and ${escapeControls(to)} is neither.`,
        );
      if (text === undefined) return topics.find(to);
      blocks.check(reader.user);
      if (text && !topics.find(to).topic && targets.mayBeTypo(typed, target, reader))
        await targets.checkForTypo(typed, target, reader);
      await topics.set(reader, to, text);
      return topics.find(to);
    },
  };
}
