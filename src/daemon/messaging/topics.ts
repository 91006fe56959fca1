import { z } from "zod";
import { ChatError } from "../../errors.js";
import type { Result } from "../../protocol/api/methods.js";
import { isoTime } from "../../protocol/model/message.js";
import { parseStoredTarget } from "../../protocol/model/names.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { wellFormed } from "../../text/well-formed.js";
import type { ChangeBudget } from "../preferences/user-records.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedMap } from "../shared-state/shared-map.js";

const space = "topic";
const topicSchema = z.object({ topic: z.string(), by: z.string(), time: z.string() });

/** The topics of rooms and groups. They are shared state, so they outlive retention. The caller checks who may read. */
export class Topics {
  constructor(
    private readonly sharedMap: SharedMap,
    private readonly budget: ChangeBudget,
    onChanged: () => void,
  ) {
    sharedMap.watch(space, onChanged);
  }

  /** The rooms that have a topic. */
  get rooms(): string[] {
    return this.sharedMap
      .all(space)
      .filter(({ key, value }) => value !== null && parseStoredTarget(key)?.kind === "room")
      .map(({ key }) => key);
  }

  find(to: string): Result<"topic"> {
    const found = parseValue(topicSchema, this.sharedMap.get(space, to));
    return { to, ...(found ?? { topic: null, by: null, time: null }) };
  }

  /** An empty text removes the topic. */
  async set({ user, node }: Reader, to: string, text: string): Promise<void> {
    const topic = wellFormed(text).trim();
    if (/[\r\n]/.test(topic))
      throw new ChatError("invalid", "A topic is one line, and this text has several.");
    if (topic === (this.find(to).topic ?? "")) return;
    this.budget.take(user);
    const value = topic ? JSON.stringify({ topic, by: `${user}@${node}`, time: isoTime(Date.now()) }) : null;
    await this.sharedMap.set({ space, key: to, owner: user, value, expires: null, final: false });
  }
}
