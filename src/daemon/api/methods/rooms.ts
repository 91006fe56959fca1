import type { Conversations } from "../../messaging/conversations.js";
import type { ChangeNotifier } from "../change-notifier.js";
import type { Handlers } from "../handlers.js";

interface RoomServices {
  conversations: Conversations;
  changes: Pick<ChangeNotifier, "notify">;
}

export function roomMethods({ conversations, changes }: RoomServices): Handlers<"rooms" | "mark"> {
  return {
    rooms: (_, { reader }) => conversations.list(reader),

    mark(params, { reader }) {
      conversations.mark(reader, params);
      changes.notify("rooms", reader.user);
      return {};
    },
  };
}
