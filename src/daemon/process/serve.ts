import type { Logger } from "pino";
import { ChatError, messageOf } from "../../errors.js";
import { version } from "../../version.js";
import type { Flags } from "../config/flags.js";
import { type Config, loadConfig } from "../config/load.js";
import { preparePlaces } from "../config/places.js";
import { type Daemon, startDaemon } from "../daemon.js";
import { createLog, flushLog } from "./log.js";
import { planReload } from "./reload.js";
import type { Signals } from "./signals.js";
import { Systemd, statusLine } from "./systemd.js";

/** The hand-over takes 5 s at most; what is left is for a slow disk. */
const stopMs = 20_000;

function announce({ settings, files }: Config, log: Logger): void {
  const { node, socket, stateDir, security } = settings;
  if (security.mode === "insecure") {
    log.warn({ event: "insecure" }, "Links are not encrypted, and anyone who can reach this node may join");
  } else if (security.mode === "local") {
    log.info({ event: "local" }, "There is no cluster key, so this daemon serves its own node only");
  }
  log.info({ event: "ready", node, version, socket, stateDir, config: files.config }, "Ready");
}

/** Gives the config in force afterwards: a bad file changes nothing. */
async function reload(daemon: Daemon, flags: Flags, running: Config, log: Logger): Promise<Config> {
  try {
    const { config, needRestart } = planReload(running, await loadConfig(flags, running.piped));
    const { peers, security } = config.settings;
    await daemon.reload(config.settings);
    log.level = config.logLevel;
    if (needRestart.length > 0) {
      log.warn({ event: "restart-needed", settings: needRestart }, "Some changes wait for a restart");
    }
    const keys = security.mode === "key" ? security.keys.length : 0;
    log.info({ event: "reloaded", peers: peers.length, keys }, "Reloaded peers and keys");
    return config;
  } catch (error) {
    log.error({ event: "reload-failed", error: messageOf(error) }, "Kept the settings in force");
    return running;
  }
}

/** Runs the daemon until a signal or a fault ends it. Rejects only if it could not start. */
export async function serve(flags: Flags, config: Config, signals: Signals, onReady?: () => unknown) {
  const { settings, metrics } = config;
  preparePlaces(settings);
  const log = createLog(config.logLevel);
  const die = (error: unknown) => {
    // An error's other fields may hold what a user wrote.
    const stack = error instanceof Error && !(error instanceof ChatError) ? error.stack : undefined;
    log.fatal({ event: "fatal", error: messageOf(error), stack }, "Stopping on a fault");
    process.exit(1);
  };
  process.on("uncaughtException", die);

  const daemon = await startDaemon(settings, log);
  daemon.failed.then(die);
  if (metrics) {
    try {
      await (await import("../metrics/server.js")).serveMetrics(metrics, daemon, log);
    } catch (error) {
      await daemon.stop();
      throw error;
    }
  }

  const systemd = new Systemd(() => statusLine(settings, daemon.peers()));
  daemon.onChange((topic) => topic === "peers" && systemd.statusChanged());
  systemd.feedWatchdog();
  announce(config, log);
  systemd.ready();
  await onReady?.();

  let running = config;
  while ((await signals.next()) === "reload") {
    systemd.reloading();
    // A file on a hung NFS mount must not hold up the hand-over.
    running = (await Promise.race([reload(daemon, flags, running, log), signals.stopped])) ?? running;
    systemd.ready();
  }

  systemd.stopping();
  log.info({ event: "stopping" }, "Stopping");
  setTimeout(() => die(new ChatError("timeout", `Still not stopped after ${stopMs / 1000} s.`)), stopMs);
  await daemon.stop().catch(die);
  log.info({ event: "stopped" }, "Stopped");
  await flushLog();
}
