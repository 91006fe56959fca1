import { ChatError } from "../../errors.js";
import type { Params } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import { isGroupTarget, parseTarget } from "../../protocol/model/names.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Blocks } from "../admin/blocks.js";
import type { GroupAccess } from "../messaging/group-access.js";
import type { Sender } from "../messaging/sender.js";
import type { Groups } from "../system/groups.js";
import type { Tokens } from "../tokens/tokens.js";

interface DelegateServices {
  node: string;
  sender: Pick<Sender, "send" | "delete">;
  groups: Pick<Groups, "readerFor">;
  groupAccess: Pick<GroupAccess, "spell" | "beforeFinding">;
  blocks: Pick<Blocks, "check">;
  tokens: Pick<Tokens, "isRevoked">;
}

/** Who asked for something to be sent later, and the id of the token that they used. */
export interface Principal {
  user: string;
  token?: string | undefined;
}

/** A once-key has to outlast any stop of the daemon between sending a message and noting that it was sent. */
const keepOnceMs = 30 * 24 * 3_600_000;

/** Acts for a user who is no longer connected, with the rights that they have now. */
export class Delegate {
  #stopped = false;

  constructor(private readonly services: DelegateServices) {}

  isRevoked({ token }: Principal): boolean {
    return token !== undefined && this.services.tokens.isRevoked(token);
  }

  /** `params.to` must be in its canonical spelling. */
  async send({ user }: Principal, params: Params<"send"> & { text: string }): Promise<Message> {
    const { sender, groupAccess, blocks } = this.services;
    if (isGroupTarget(params.to)) await groupAccess.spell(user, params.to, true);
    blocks.check(user);
    const caller = { reader: this.#readerFor(user), whenDisconnected: () => () => {} };
    return sender.send(caller, { ...params, keepOnceMs }, parseTarget(params.to), params.text);
  }

  async delete({ user }: Principal, id: string): Promise<void> {
    await this.services.groupAccess.beforeFinding(user, [id]);
    await this.services.sender.delete(this.#readerFor(user), id);
  }

  stop(): void {
    this.#stopped = true;
  }

  #readerFor(user: string): Reader {
    if (this.#stopped) throw new ChatError("no_daemon", "The daemon is stopping.");
    return this.services.groups.readerFor(user, this.services.node);
  }
}
