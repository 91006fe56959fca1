import { invalidValue } from "../text/display.js";
import type { State } from "./state/state.js";
import { notificationStyles } from "./text/desktop.js";

export type Settings = Pick<State, "collapsing" | "notifying">;

/** Reads what the environment says about the window. It throws for a value that it does not know. */
export function settingsFrom(env: NodeJS.ProcessEnv): Settings {
  const isOn = (name: string, others: readonly string[] = []) => {
    const value = env[name] || "on";
    const known = ["on", "off", ...others];
    if (!known.includes(value))
      throw invalidValue(value, `is not a value of ${name}, which takes ${known.join(", ")}`);
    return value !== "off";
  };
  return { collapsing: isOn("RDMA_CHAT_COLLAPSE"), notifying: isOn("RDMA_CHAT_NOTIFY", notificationStyles) };
}
