import type { Method, Params, Result } from "../../protocol/api/methods.js";
import type { Status } from "../../protocol/api/results.js";
import type { Settings } from "../config/settings.js";
import type { Files } from "../files/files.js";
import type { Network } from "../links/network.js";
import type { Replica } from "../replication/replica.js";
import type { Store } from "../store/store.js";
import type { Watchers } from "./change-notifier.js";
import type { Session } from "./session.js";
import type { Subscribers } from "./subscriptions.js";

export type Handlers = {
  [M in Method]: (params: Params<M>, session: Session) => Result<M> | Promise<Result<M>>;
};

/** What the methods work on. */
export interface Parts {
  settings: Settings;
  store: Store;
  replica: Replica;
  network: Network;
  files: Files;
  subscribers: Subscribers;
  watchers: Watchers;
  status(): Omit<Status, "user">;
}
