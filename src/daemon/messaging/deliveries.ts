import { ChatError } from "../../errors.js";
import { defaultWaitMs } from "../../limits.js";
import type { WaitFor } from "../../protocol/api/methods.js";
import { parseMessageId } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { formatDuration } from "../../text/units.js";
import type { Network } from "../links/network.js";
import type { Replica } from "../replication/replica.js";
import type { WaitCondition, WaitResult } from "../replication/waits.js";
import type { Store } from "../store/store.js";
import { type Messages, notFound } from "./messages.js";
import { otherEnd } from "./publisher.js";
import type { Targets } from "./targets.js";
import { AudienceFilter } from "./visibility.js";

/** The client that made a request. */
export interface Caller {
  readonly reader: Reader;
  /** Calls back if the client stops reading answers. Returns a function that cancels the callback. */
  whenDisconnected(run: () => void): () => void;
}

interface DeliveryServices {
  node: string;
  messages: Messages;
  targets: Targets;
  store: Pick<Store, "entries">;
  replica: Pick<Replica, "flush" | "catalog" | "waits" | "outbox">;
  network: Pick<Network, "peers">;
}

const maxNamesShown = 20;

/** Tells a client whether other nodes have its messages, and waits until they do. */
export class Deliveries {
  constructor(private readonly services: DeliveryServices) {}

  /** Returns the ids of the messages that no other node is known to have. */
  queued(reader: Reader, ids: readonly string[]): string[] {
    const { messages, store, replica } = this.services;
    replica.flush();
    const filter = new AudienceFilter(reader);
    return ids.filter((id) => {
      const stored = store.entries.find(id);
      const log = stored && replica.catalog.logs.get(stored.log.id);
      return log && messages.isVisible(stored, filter) && replica.outbox.isQueued(log, stored.seq);
    });
  }

  /** Waits for a message that was sent earlier, and resolves with the nodes that have it. */
  async wait(caller: Caller, id: string, waitFor: WaitFor, timeoutMs?: number): Promise<string[]> {
    const { node, messages, store } = this.services;
    const stored = messages.get(id, caller.reader);
    if (waitFor === false) return [];
    const condition = this.conditionFor(waitFor, otherEnd(stored, node));
    // A small request must not hold a copy of a large text while it waits, so the text is read again if it is needed.
    const message = { ...messages.asSent(stored), text: "" };
    const withText = () => ({ ...message, text: store.entries.find(id)?.entry.text ?? "" });
    return this.waitUntil(caller, message, condition, timeoutMs, withText);
  }

  /** Decides now which nodes to wait for. Throws if the wait could never end, so call it before sending. */
  conditionFor(waitFor: Exclude<WaitFor, false>, dest: string | null): WaitCondition {
    const { node, targets, replica } = this.services;
    const resolved = Array.isArray(waitFor)
      ? [...new Set(waitFor.map((name) => targets.resolveNode(name)))]
      : waitFor;
    const condition = replica.waits.waitConditionOf(resolved, dest);
    if (dest === null) return condition;
    const possible =
      typeof condition === "number"
        ? condition === 1 && dest !== node
        : condition.every((name) => name === dest || name === node);
    if (possible) return [dest];
    throw new ChatError(
      "invalid",
      `A message for ${dest} is stored only there and on the sender's node, so you cannot wait for any other node.`,
    );
  }

  /** Resolves with the nodes that have the message, once they meet the condition. A timeout's error holds `read()`. */
  waitUntil(
    caller: Caller,
    message: Message,
    condition: WaitCondition,
    timeoutMs = defaultWaitMs,
    read = () => message,
  ): Promise<string[]> {
    const { catalog, waits } = this.services.replica;
    const id = parseMessageId(message.id);
    const log = id && catalog.logs.get(id.log);
    if (!id || !log) throw notFound(message.id);
    return new Promise((resolve, reject) => {
      const stopListening = caller.whenDisconnected(() => {
        cancel();
        reject(new ChatError("no_daemon", "The connection has closed."));
      });
      const cancel = waits.add(
        { log, seq: id.seq, condition, file: message.file !== undefined, timeoutMs },
        (result) => {
          stopListening();
          if (result.met) resolve(result.nodes);
          else reject(this.#timeoutError(read, condition, result, timeoutMs));
        },
      );
    });
  }

  #timeoutError(
    read: () => Message,
    condition: WaitCondition,
    result: WaitResult,
    timeoutMs: number,
  ): ChatError {
    const { nodes } = result;
    const counted = typeof condition === "number";
    // Any node would have met a count, so every peer that lacks the message is named.
    const peers = counted
      ? this.services.network.peers().map(({ node, address }) => node ?? address ?? "")
      : [];
    const missing = [...new Set([...result.missing, ...peers])].filter((node) => !nodes.includes(node));
    const more = missing.length > maxNamesShown ? ` and ${missing.length - maxNamesShown} more` : "";
    const sentences = [
      `The message was not delivered within ${formatDuration(timeoutMs)}.`,
      counted && `It has reached ${nodes.length} of ${condition} nodes.`,
      missing.length > 0
        ? `There is no confirmation from ${missing.slice(0, maxNamesShown).join(", ")}${more}.`
        : "No other peer is linked.",
      "The message stays queued.",
    ];
    return new ChatError("timeout", sentences.filter(Boolean).join(" "), {
      missing,
      nodes,
      get message() {
        return read();
      },
    });
  }
}
