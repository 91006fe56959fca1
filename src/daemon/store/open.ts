import { join } from "node:path";
import { ChatError, codeOf, messageOf } from "../../errors.js";
import type { Settings } from "../config/settings.js";
import { isDamage } from "./database/damage.js";
import { isTooFullToOpen, removeReserve } from "./database/disk-space.js";
import { removeSnapshots } from "./database/snapshot.js";
import type { KindTable } from "./projections/kind-table.js";
import { repairStore } from "./repair/repair.js";
import { openTables, type TableOptions, type Tables } from "./tables.js";

/** Opens the store. If the damage is in a part that every start needs, it repairs the store first. */
export function openOrRepair(
  settings: Pick<Settings, "node" | "stateDir" | "retainMs">,
  kinds: KindTable,
  events: TableOptions["events"] & { repaired(summary: string): void },
): Tables {
  const path = join(settings.stateDir, "messages.db");
  const open = () => openTables(path, { kinds, retainMs: settings.retainMs, events });
  try {
    removeSnapshots(settings.stateDir);
    if (isTooFullToOpen(settings.stateDir)) removeReserve(settings.stateDir);
    try {
      return open();
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
    events.repaired(
      `The store was too damaged to open, so the daemon did what \`rdma-chatd --repair\` does. ${repairStore(settings, kinds, false)}`,
    );
    return open();
  } catch (error) {
    if (error instanceof ChatError) throw error;
    const advice =
      codeOf(error) === "SQLITE_FULL" || isTooFullToOpen(settings.stateDir)
        ? "Its disk is full, so free a few MiB there. It is safe to remove search.db."
        : "If it is damaged, run `rdma-chatd --repair` with the same settings.";
    throw new ChatError("storage", `The store ${path} cannot be opened: ${messageOf(error)}. ${advice}`);
  }
}
