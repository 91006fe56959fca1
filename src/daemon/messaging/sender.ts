import { ChatError } from "../../errors.js";
import { onceKeptMs } from "../../limits.js";
import type { Params } from "../../protocol/api/methods.js";
import type { FileInfo, Message } from "../../protocol/model/message.js";
import { formatTarget, type Target } from "../../protocol/model/names.js";
import { belongsTo, conversationOf, type Reader } from "../../protocol/model/visibility.js";
import { escapeControls } from "../../text/display.js";
import type { Tally } from "../replication/draft.js";
import type { OnceKey } from "../replication/environment.js";
import type { Replica } from "../replication/replica.js";
import { type Extra, formatExtra, parseExtra } from "../store/log/extra.js";
import { onceKeyOf, producerKeyOf } from "../store/log/once-keys.js";
import type { Store } from "../store/store.js";
import type { Caller, Deliveries } from "./deliveries.js";
import { deleteKind } from "./kinds/delete.js";
import { editKind } from "./kinds/edit.js";
import { idOf } from "./kinds/entry-kind.js";
import { messageKind } from "./kinds/message.js";
import type { Messages } from "./messages.js";
import { type Address, addressFollowing, checkText, type Publisher } from "./publisher.js";

/** A send-only token has keys of its own, so that it cannot find out which ones its user has used. */
function hashedKey({ user, sendOnlyToken }: Reader, to: string, once: string): string {
  return sendOnlyToken ? onceKeyOf(user, to, once, sendOnlyToken) : onceKeyOf(user, to, once);
}

/** Turns a local user's requests to send, edit and delete into drafts, and publishes them. */
export class Sender {
  readonly #tallies = new WeakMap<Caller, Tally>();

  constructor(
    private readonly store: Pick<Store, "entries" | "epoch" | "logStore" | "projections">,
    private readonly replica: Pick<Replica, "flush">,
    private readonly messages: Messages,
    private readonly publisher: Publisher,
    private readonly deliveries: Deliveries,
  ) {}

  /** Sends a message, or an edit if `params.replace` is set. The caller has already checked the target, text and file. */
  send(
    caller: Caller,
    params: Params<"send">,
    target: Target,
    text: string,
    file?: FileInfo,
  ): Promise<Message> {
    const { reader } = caller;
    const { user, sendOnlyToken: token } = reader;
    if (params.more && (params.replace ?? file ?? params.wait))
      throw new ChatError("invalid", "A send with `more` cannot also edit, attach a file or wait.");
    if (params.more?.includes(""))
      throw new ChatError(
        "invalid",
        `The text at index ${params.more.indexOf("")} of \`more\` is empty, so nothing was stored.`,
      );
    const more = params.more?.map((text) => checkText(text, false));
    const { moreOnce: keys, offset } = params;
    if (params.producer && offset !== undefined)
      throw new ChatError(
        "invalid",
        "A producer's numbers keep its sends in order, so it takes no `offset`.",
      );
    if (params.once === undefined ? keys : (keys?.length ?? 0) < (more?.length ?? 0))
      throw new ChatError("invalid", "`once` and `moreOnce` must give a key to every message, or to none.");
    if (params.replace !== undefined && params.replyTo !== undefined)
      throw new ChatError("invalid", "An edit cannot change which message is answered, so leave that out.");
    const original = params.replace === undefined ? null : this.messages.getToRevise(params.replace, reader);
    let address: Address = {
      to: formatTarget(target),
      dest: "node" in target ? target.node : null,
      ref: null,
    };
    if (original) {
      // The name of the conversation may stand for the original's target. `editKind` refuses any other target.
      const to = belongsTo(original.audience, address.to, reader) ? original.entry.to : address.to;
      address = { ...addressFollowing(original, reader.node), to };
    }
    const { to, dest, ref } = address;
    const condition = params.wait ? this.deliveries.conditionFor(params.wait, dest) : null;
    const once = this.#keyFor(params, reader, to);
    const moreOnce =
      once &&
      keys?.map((key) => ({ key: hashedKey(reader, to, key), expires: once.expires, lasting: false }));
    const turn = offset === undefined ? undefined : { tally: this.#tallyOf(caller), offset };
    const kind = original ? editKind.code : messageKind.code;
    const level = params.level ?? "info";
    // An edit repeats the title and tags of the edit before it, because only the newest is kept for certain.
    const kept = parseExtra((original && this.store.projections.revisionOf(original)?.entry.extra) ?? null);
    const { title = kept.title, tags = kept.tags } = params;
    const reply = params.replyTo === undefined ? undefined : this.replyFields(params.replyTo, to, reader);
    const extra = formatExtra({ file, token, title, tags: tags && [...new Set(tags)], ...reply });
    const sent = this.publisher.publish(
      { kind, user, to, dest, ref, text, level, extra, once, more, moreOnce, turn },
      original,
    );
    if (condition === null) return sent;
    return sent.then(async (message) => {
      await this.deliveries.waitUntil(caller, message, condition, params.timeoutMs);
      return message;
    });
  }

  /** Deleting a message twice is not an error, and stores no second entry. */
  async delete(reader: Reader, id: string): Promise<Message> {
    const original = this.messages.getToRevise(id, reader);
    const address = addressFollowing(original, reader.node);
    const draft = {
      ...address,
      kind: deleteKind.code,
      user: reader.user,
      text: "",
      level: "info",
      extra: null,
    };
    const earlier = this.store.entries.newestReferringTo(idOf(original), deleteKind.code);
    if (!earlier) {
      const deleted = this.publisher.publish(draft, original);
      // The next edit or delete must find the message deleted.
      this.replica.flush();
      return deleted;
    }
    deleteKind.checkWrite(draft, original);
    await new Promise<void>((resolve) => this.store.logStore.sync(resolve));
    return { ...this.messages.asSent(earlier), duplicate: true };
  }

  /** A reply stays in its conversation, so that nobody else learns of the message that it answers. */
  replyFields(id: string, to: string, reader: Reader): Extra {
    const answered = this.messages.getOriginal(id, reader);
    const replyTo = idOf(answered);
    const conversation = conversationOf(answered.audience, reader);
    if (conversation !== to) {
      throw new ChatError(
        "invalid",
        `The message ${replyTo} is in ${escapeControls(conversation)}, so a reply must be sent there.`,
        { suggestion: conversation },
      );
    }
    const { user, extra } = answered.entry;
    return parseExtra(extra).via === undefined ? { replyTo, replyToUser: user } : { replyTo };
  }

  #tallyOf(caller: Caller): Tally {
    const tally = this.#tallies.get(caller) ?? { stored: 0 };
    this.#tallies.set(caller, tally);
    return tally;
  }

  #keyFor({ once, producer, keepOnceMs }: Params<"send">, reader: Reader, to: string): OnceKey | undefined {
    if (once === undefined && !producer) return undefined;
    const expires = Date.now() + (keepOnceMs ?? onceKeptMs);
    if (!producer) return { key: hashedKey(reader, to, once as string), expires, lasting: false };
    const { epoch, id, number } = producer;
    if (epoch !== this.store.epoch) {
      throw new ChatError(
        "unsure",
        "The daemon cannot tell whether it has had this message before, so it did not store it. That happens after a reboot, a disk failure, a repair or a restore. Look in the history before you send it again.",
      );
    }
    return { key: producerKeyOf(reader.user, epoch, id), expires, lasting: false, number };
  }
}
