import { existsSync } from "node:fs";
import { join } from "node:path";
import { ChatError } from "../errors.js";
import type { Settings } from "./config/settings.js";
import { allKinds } from "./messaging/kinds/all.js";
import { KindTable } from "./store/projections/kind-table.js";
import { repairStore } from "./store/repair/repair.js";
import { lockState } from "./system/state-lock.js";

/** Carries out `rdma-chatd --repair`, and returns what to tell the operator. */
export function repair(settings: Settings): string {
  if (!existsSync(join(settings.stateDir, "messages.db"))) {
    throw new ChatError(
      "not_found",
      `There is no store in ${settings.stateDir}, or this user cannot read it. Give the same --config or --state-dir that the daemon runs with.`,
    );
  }
  const unlock = lockState(settings, "Stop it before you repair its store.");
  try {
    return repairStore(settings, new KindTable(allKinds), true);
  } finally {
    unlock();
  }
}
