import { ChatError } from "../../errors.js";
import { settingsInForce } from "../config/describe.js";
import type { Config } from "../config/load.js";

const reloadable = ["peer", "key-file", "log-level"];
const securityWords = { key: "a key", insecure: "--insecure", local: "no key" };

/** What of a freshly read config a running daemon takes, and the changed settings that wait for a restart. */
export function planReload(running: Config, fresh: Config): { config: Config; needRestart: string[] } {
  const { peers, security } = fresh.settings;
  const { mode } = running.settings.security;
  if (security.mode !== mode) {
    const change = `from ${securityWords[mode]} to ${securityWords[security.mode]}`;
    throw new ChatError("invalid", `Going ${change} takes a restart.`);
  }
  const before = new Map(Object.entries(settingsInForce(running)));
  const needRestart = Object.entries(settingsInForce(fresh))
    .filter(([name, value]) => !reloadable.includes(name) && String(value) !== String(before.get(name)))
    .map(([name]) => name);
  const settings = { ...running.settings, peers, security };
  return { config: { ...running, settings, logLevel: fresh.logLevel, files: fresh.files }, needRestart };
}
