import type { Logger } from "pino";
import type { Administration } from "../admin/administration.js";
import { type HeartbeatServices, Heartbeats } from "../heartbeats/heartbeats.js";
import type { Messaging } from "../messaging/messaging.js";
import type { Store } from "../store/store.js";
import { systemClock } from "../system/clock.js";
import type { Groups } from "../system/groups.js";
import { newId } from "../system/new-id.js";
import type { Tokens } from "../tokens/tokens.js";
import { Delegate } from "./delegate.js";
import { createMessenger } from "./heartbeat-messenger.js";
import { Schedule } from "./schedule.js";

interface JobServices extends Pick<HeartbeatServices, "node" | "map" | "sharedReplica" | "relay"> {
  messaging: Pick<Messaging, "sender" | "groupAccess">;
  admin: Pick<Administration, "blocks" | "rateLimiter">;
  store: Pick<Store, "onceKeys" | "nodes" | "scheduled">;
  groups: Groups;
  tokens: Tokens;
  logger: Logger;
}

export type Jobs = ReturnType<typeof createJobs>;

/** Creates the services that send messages at a later time. */
export function createJobs({ messaging, admin, store, groups, tokens, logger, ...shared }: JobServices) {
  const { sender, groupAccess } = messaging;
  const delegate = new Delegate({
    node: shared.node,
    sender,
    groupAccess,
    groups,
    tokens,
    blocks: admin.blocks,
  });
  const heartbeats = new Heartbeats({
    ...shared,
    messenger: createMessenger(delegate, store, logger),
    clock: systemClock,
    knownNodes: () => store.nodes.names,
    newId,
  });
  const schedule = new Schedule(store.scheduled, delegate, admin.rateLimiter);
  return {
    delegate,
    heartbeats,
    schedule,
    stop() {
      for (const service of [schedule, delegate]) service.stop();
      heartbeats.close();
    },
  };
}
