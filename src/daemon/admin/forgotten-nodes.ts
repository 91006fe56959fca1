import type { Logger } from "pino";
import { z } from "zod";
import { ChatError, messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Result } from "../../protocol/api/methods.js";
import { parseNodeName } from "../../protocol/model/names.js";
import type { Network } from "../links/network.js";
import type { Targets } from "../messaging/targets.js";
import type { Replica } from "../replication/replica.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import type { Store } from "../store/store.js";
import type { Moderator, Progress } from "./moderator.js";

const space = "forgotten";
/** A directory record with a higher `version` shows that the node has run since it was forgotten. */
const markSchema = z.object({ by: z.string(), version: z.number() });

interface ForgettingServices {
  node: string;
  sharedMap: SharedMap;
  store: Pick<Store, "nodes" | "survey">;
  replica: Pick<Replica, "directory" | "catalog" | "outbox" | "flush">;
  network: Pick<Network, "isLinked" | "isConfigured" | "setForgotten">;
  targets: Pick<Targets, "resolveNode">;
  moderator: Moderator;
  logger: Logger;
  /** Aborted when the daemon stops. */
  stopping: AbortSignal;
}

/**
 * The nodes that administrators have retired. Every node drops such a node from its lists and erases what it had queued
 * for it. The first node to see that it is running again removes the mark, for all of them.
 */
export class ForgottenNodes {
  /** The queues that are being dropped. Each promise gives the number of messages that were erased. */
  readonly #dropping = new Map<string, Promise<number>>();

  constructor(private readonly services: ForgettingServices) {
    for (const { key, value } of services.sharedMap.all(space)) if (value !== null) this.#apply(key);
    services.sharedMap.watch(space, ({ key }) => this.#apply(key));
  }

  /** Returns the nodes that the names stand for. Throws if any of them cannot be forgotten. */
  check(names: readonly string[]): string[] {
    const { node: self, targets, network, replica, sharedMap } = this.services;
    const present = new Set(replica.directory.people.map(({ node }) => node));
    const nodes = new Set(
      names.map(parseNodeName).map((name) => (this.#markOf(name) ? name : targets.resolveNode(name))),
    );
    for (const node of nodes) {
      if (node === self)
        throw new ChatError(
          "invalid",
          `${node} is this node. Stop its daemon, and forget it from another node.`,
        );
      if (network.isLinked(node) || present.has(node))
        throw new ChatError(
          "forbidden",
          `${node} is still running, so no node was forgotten. Stop its daemon first.`,
        );
    }
    const added = [...nodes].filter((node) => !sharedMap.get(space, node)).length;
    if (added > 0 && sharedMap.all(space).length + added > limits.forgottenNodes) {
      throw new ChatError(
        "limit",
        `At most ${limits.forgottenNodes} names can be forgotten in this way. Others are forgotten after \`retain\`.`,
      );
    }
    return [...nodes];
  }

  /** The node must have passed `check`. */
  async forget(node: string, by: string): Promise<Result<"admin.forget">["nodes"][number]> {
    const { network, replica } = this.services;
    const configured = network.isConfigured(node);
    const version = Math.max(Date.now(), replica.directory.versionOf(node));
    const written = this.#write(node, JSON.stringify({ by, version }));
    const [, dropped = 0] = await Promise.all([written, this.#dropping.get(node)]);
    return { node, dropped, configured };
  }

  /** Called for each new directory record. Returns whether the node belongs in the list of known nodes. */
  admit(node: string): boolean {
    const mark = this.#markOf(node);
    if (mark && this.#isBack(node, mark.version)) this.#unmark(node);
    return this.#markOf(node) === null;
  }

  #markOf(node: string): z.infer<typeof markSchema> | null {
    return parseValue(markSchema, this.services.sharedMap.get(space, node));
  }

  #isBack(node: string, version: number): boolean {
    const { network, replica } = this.services;
    return (
      node === this.services.node || network.isLinked(node) || replica.directory.versionOf(node) > version
    );
  }

  #write(node: string, value: string | null): Promise<void> {
    return this.services.sharedMap.set({
      space,
      key: node,
      owner: `:${node}`,
      value,
      expires: null,
      final: false,
    });
  }

  #unmark(node: string): void {
    this.services.logger.info({ event: "node-returned", peer: node }, "A node that was forgotten is running");
    this.#write(node, null).catch((error) => this.#onFailed(node, error));
  }

  #apply(node: string): void {
    const { store, replica, network } = this.services;
    const mark = this.#markOf(node);
    if (mark && this.#isBack(node, mark.version)) {
      // The map is still telling its listeners of this change.
      queueMicrotask(() => this.admit(node));
      return;
    }
    if (node === this.services.node) return;
    if (mark) store.nodes.drop(node);
    network.setForgotten(node, mark !== null);
    replica.directory.setHidden(node, mark !== null);
    if (!mark || this.#dropping.has(node)) return;
    const dropping = this.#dropQueue(node, mark.by).finally(() => this.#dropping.delete(node));
    this.#dropping.set(node, dropping);
    dropping.catch((error) => this.#onFailed(node, error));
  }

  /** Entries cannot leave the middle of a log, so the queued messages are erased. That also tells their senders. */
  async #dropQueue(node: string, by: string): Promise<number> {
    const { replica, store, moderator, stopping } = this.services;
    const logs = () => replica.catalog.findFeed(this.services.node, node)?.logs ?? [];
    const progress: Progress = { erased: 0 };
    // A frame may be in the middle of being handled, and a commit has to wait for its end.
    await Promise.resolve();
    replica.flush();
    for (const log of [...logs()]) {
      // A queued edit may be of a message that was delivered, and that message stays.
      for await (const ids of store.survey.originals(
        log.id,
        Math.max(log.delivered, log.floor),
        log.head,
        stopping,
      )) {
        if (!this.#markOf(node)) return progress.erased;
        await moderator.erase(ids, by, progress, stopping);
      }
    }
    if (this.#markOf(node)) for (const log of logs()) replica.outbox.onHead(log, log.head);
    return progress.erased;
  }

  #onFailed(node: string, error: unknown): void {
    if (!this.services.stopping.aborted)
      this.services.logger.warn({ event: "forget-failed", peer: node }, messageOf(error));
  }
}
