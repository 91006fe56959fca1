import type { Logger } from "pino";
import type { Settings } from "../config/settings.js";
import type { SharedMap } from "../shared-state/shared-map.js";
import type { Store } from "../store/store.js";
import type { Groups } from "../system/groups.js";
import { AdminLog } from "./admin-log.js";
import { Administrators } from "./administrators.js";
import { Blocks } from "./blocks.js";
import { UserNames } from "./user-names.js";

interface AdministrationServices {
  store: Store;
  sharedMap: SharedMap;
  groups: Pick<Groups, "isMember">;
  logger: Logger;
}

export type Administration = ReturnType<typeof createAdministration>;

/** Creates the services behind `rdma-chat admin`. */
export function createAdministration(settings: Settings, services: AdministrationServices) {
  const { store, sharedMap, groups, logger } = services;
  const { node } = settings;
  const administrators = new Administrators(settings.adminGroup, groups);
  return {
    administrators,
    blocks: new Blocks(sharedMap),
    log: new AdminLog(node, sharedMap, logger),
    userNames: new UserNames(node, store),
    reload({ adminGroup }: Settings): void {
      administrators.setGroup(adminGroup);
    },
  };
}
