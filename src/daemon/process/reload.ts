import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import { effectiveSettings } from "../config/describe.js";
import { configError } from "../config/errors.js";
import type { Flags } from "../config/flags.js";
import { type Config, loadConfig } from "../config/load.js";
import type { Settings } from "../config/settings.js";

interface Reloadable {
  reload(settings: Settings): Promise<void>;
}

const reloadableSettings = ["peer", "key-file", "log-level", "admin-group", "rate-limit"];
const securityLabels = { key: "a key", insecure: "--insecure", local: "no key" };

/** Takes from `fresh` what a running daemon can apply, and lists the changed settings that need a restart. */
function planReload(running: Config, fresh: Config): { config: Config; needRestart: string[] } {
  const { peers, security, adminGroup, rateLimit } = fresh.settings;
  const { mode } = running.settings.security;
  if (security.mode !== mode) {
    throw configError(
      `Changing from ${securityLabels[mode]} to ${securityLabels[security.mode]} needs a restart.`,
    );
  }
  const before = new Map(Object.entries(effectiveSettings(running)));
  const needRestart = Object.entries(effectiveSettings(fresh))
    .filter(
      ([name, value]) => !reloadableSettings.includes(name) && String(value) !== String(before.get(name)),
    )
    .map(([name]) => name);
  const settings = { ...running.settings, peers, security, adminGroup, rateLimit };
  return { config: { ...running, settings, logLevel: fresh.logLevel, files: fresh.files }, needRestart };
}

/** Reads the files again, and returns the config that applies afterwards. If a file is bad, nothing changes. */
export async function reload(
  daemon: Reloadable,
  flags: Flags,
  running: Config,
  logger: Logger,
): Promise<Config> {
  try {
    const fresh = await loadConfig(flags, running.pipeCache);
    for (const warning of fresh.warnings) logger.warn({ event: "config-warning" }, warning);
    const { config, needRestart } = planReload(running, fresh);
    const { peers, security } = config.settings;
    await daemon.reload(config.settings);
    logger.level = config.logLevel;
    if (needRestart.length > 0) {
      logger.warn(
        { event: "restart-needed", settings: needRestart },
        "Some changed settings apply only after a restart",
      );
    }
    const keys = security.mode === "key" ? security.keys.length : 0;
    logger.info({ event: "reloaded", peers: peers.length, keys }, "Reloaded the settings");
    return config;
  } catch (error) {
    logger.error(
      { event: "reload-failed", error: messageOf(error) },
      "Could not reload, so the previous settings still apply",
    );
    return running;
  }
}
