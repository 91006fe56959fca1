import { ChatError } from "../../errors.js";
import { isUserName, splitSender } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import type { Store } from "../store/store.js";
import { userId, userName } from "../system/host.js";

/** Turns what an administrator types into the name by which the daemon knows a user. */
export class UserNames {
  constructor(
    private readonly node: string,
    private readonly store: Pick<Store, "counters" | "nodes">,
  ) {}

  /** An unknown name gets only a warning, because it may be a login on another node. */
  async resolve(text: string): Promise<{ user: string; warning?: string }> {
    const name = text.replace(/^@/, "");
    const { live, remains } = this.store.counters.usageOf(name);
    if (isUserName(name) && live + remains > 0) return { user: name };
    const uid = await userId(name).catch(() => null);
    if (uid !== null) return { user: isUserName(name) ? name : String(uid) };
    if (!isUserName(name)) throw new ChatError("invalid", `${quoted(text)} is not a user name.`);
    if (/^\d+$/.test(name)) {
      const login = await userName(Number(name)).catch(() => null);
      if (login !== null) return { user: isUserName(login) ? login : name };
    }
    const { user, node } = splitSender(name);
    if (node === this.node || this.store.nodes.has(node)) {
      throw new ChatError(
        "invalid",
        `A block applies on every node, so write ${quoted(user)} without the node.`,
      );
    }
    const warning = `No login on this node is named ${quoted(name)}, and no stored message is from that user. Check the spelling.`;
    return { user: name, warning };
  }
}
