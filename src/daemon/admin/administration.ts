import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import { ChatError } from "../../errors.js";
import type { Settings } from "../config/settings.js";
import type { Network } from "../links/network.js";
import type { Messaging } from "../messaging/messaging.js";
import type { Replica } from "../replication/replica.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import type { Store } from "../store/store.js";
import type { Groups } from "../system/groups.js";
import { findGroup } from "../system/host.js";
import { AdminLog } from "./admin-log.js";
import { Administrators } from "./administrators.js";
import { Blocks } from "./blocks.js";
import { Deletions } from "./deletions.js";
import { ForgottenNodes } from "./forgotten-nodes.js";
import { Moderator } from "./moderator.js";
import { RateLimiter } from "./rate-limiter.js";
import { UsageMeter } from "./usage.js";
import { UserNames } from "./user-names.js";

interface AdministrationServices {
  store: Store;
  replica: Replica;
  network: Network;
  messaging: Messaging;
  sharedMap: SharedMap;
  groups: Pick<Groups, "isMember">;
  logger: Logger;
}

export interface Administration {
  administrators: Administrators;
  rateLimiter: RateLimiter;
  log: AdminLog;
  blocks: Blocks;
  userNames: UserNames;
  usage: UsageMeter;
  deletions: Deletions;
  forgottenNodes: ForgottenNodes;
  /** Aborted by `stop`. */
  stopping: AbortSignal;
  reload(settings: Settings): void;
  /** Ends the work that goes on in steps, such as a bulk delete. */
  stop(): void;
}

/** This only warns, because the group may be made later, or the name service may not be up yet. */
async function warnIfUnknown(group: string | null, logger: Logger): Promise<void> {
  if (group === null || (await findGroup(group).catch(() => null))) return;
  logger.warn(
    { event: "config-warning", group },
    "This node knows no group with the name that admin-group gives",
  );
}

/** Creates the services behind `rdma-chat admin`. */
export function createAdministration(settings: Settings, services: AdministrationServices): Administration {
  const { store, replica, messaging, sharedMap, groups, logger } = services;
  const { messages, publisher, history, targets } = messaging;
  const { node } = settings;
  const stopper = new AbortController();
  const stopping = stopper.signal;
  // Each call that is under way listens to it.
  setMaxListeners(0, stopping);
  const administrators = new Administrators(settings.adminGroup, groups);
  const rateLimiter = new RateLimiter(settings.rateLimit);
  rateLimiter.onSlowed = (user) =>
    logger.warn({ event: "rate-limited", user }, "A user is sending faster than the rate limit");
  void warnIfUnknown(settings.adminGroup, logger);
  const log = new AdminLog(node, sharedMap, logger);
  const moderator = new Moderator({ node, store, replica, messages, publisher });
  return {
    administrators,
    rateLimiter,
    log,
    blocks: new Blocks(sharedMap),
    userNames: new UserNames(node, store),
    usage: new UsageMeter(store),
    deletions: new Deletions({ store, replica, history, moderator, log }),
    forgottenNodes: new ForgottenNodes({ ...services, node, targets, moderator, stopping }),
    stopping,
    reload({ adminGroup, rateLimit }: Settings): void {
      administrators.setGroup(adminGroup);
      void warnIfUnknown(adminGroup, logger);
      rateLimiter.setRate(rateLimit);
    },
    stop: () => stopper.abort(new ChatError("no_daemon", "The daemon is stopping.")),
  };
}
