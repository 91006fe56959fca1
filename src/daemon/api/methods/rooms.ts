import type { Params } from "../../../protocol/api/methods.js";
import type { Conversations } from "../../messaging/conversations.js";
import type { Targets } from "../../messaging/targets.js";
import type { ChangeNotifier } from "../change-notifier.js";
import type { Handlers } from "../handlers.js";
import { withLogins } from "./logins.js";

interface RoomServices {
  targets: Targets;
  conversations: Conversations;
  changes: Pick<ChangeNotifier, "notify">;
}

export function roomMethods({ targets, conversations, changes }: RoomServices): Handlers<"rooms" | "mark"> {
  return {
    rooms: (_, { reader }) => conversations.list(reader),

    mark: withLogins(targets, (params: Params<"mark">, { reader }) => {
      conversations.mark(reader, params);
      changes.notify("rooms", reader.user);
      return {};
    }),
  };
}
