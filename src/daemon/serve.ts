import type { Logger } from "pino";
import { ChatError, messageOf } from "../errors.js";
import { version } from "../version.js";
import type { Flags } from "./config/flags.js";
import type { Config } from "./config/load.js";
import { preparePaths } from "./config/paths.js";
import { startDaemon } from "./daemon.js";
import { createLogger, flushLogger } from "./process/logger.js";
import { reload } from "./process/reload.js";
import type { Signals } from "./process/signals.js";
import { SystemdNotifier, statusLine } from "./process/systemd.js";

/** Sending the remaining messages to peers takes at most 5 s. The rest allows for a slow disk. */
const stopTimeoutMs = 20_000;

function logStartup({ settings, files, warnings }: Config, logger: Logger): void {
  const { node, socket, stateDir, security } = settings;
  if (security.mode === "insecure") {
    logger.warn(
      { event: "insecure" },
      "Links are not encrypted, and anyone who can reach this node may join",
    );
  } else if (security.mode === "local") {
    logger.info({ event: "local" }, "There is no cluster key, so this daemon serves only its own node");
  }
  for (const warning of warnings) logger.warn({ event: "config-warning" }, warning);
  logger.info({ event: "ready", node, version, socket, stateDir, config: files.config }, "Ready");
}

/** Runs the daemon until a signal or a fatal error ends it. It rejects only if the daemon could not start. */
export async function serve(flags: Flags, config: Config, signals: Signals, onReady?: () => unknown) {
  const { settings, metrics } = config;
  preparePaths(settings);
  const logger = createLogger(config.logLevel);
  const exitOnError = (error: unknown) => {
    // Log only the message and the stack, because an error's other fields may hold a user's text.
    const stack = error instanceof Error && !(error instanceof ChatError) ? error.stack : undefined;
    logger.fatal({ event: "fatal", error: messageOf(error), stack }, "Stopping because of a fatal error");
    process.exit(1);
  };
  let isDamage = (_: unknown) => false;
  process.on("uncaughtException", (error) => isDamage(error) || exitOnError(error));

  const daemon = await startDaemon(settings, logger);
  isDamage = (error) => daemon.noteDamage(error);
  daemon.failed.then(exitOnError);
  if (metrics) {
    try {
      await (await import("./metrics/server.js")).serveMetrics(metrics, daemon, logger);
    } catch (error) {
      await daemon.stop();
      throw error;
    }
  }

  const systemd = new SystemdNotifier(() => statusLine(settings, daemon.peers()));
  daemon.onChange((topic) => topic === "peers" && systemd.statusChanged());
  systemd.startWatchdog();
  logStartup(config, logger);
  systemd.ready();
  await onReady?.();

  let running = config;
  while ((await signals.next()) === "reload") {
    systemd.reloading();
    // A file on a hung NFS mount must not delay a stop.
    running = (await Promise.race([reload(daemon, flags, running, logger), signals.stopped])) ?? running;
    systemd.ready();
  }

  systemd.stopping();
  logger.info({ event: "stopping" }, "Stopping");
  setTimeout(
    () =>
      exitOnError(
        new ChatError("timeout", `The daemon has still not stopped after ${stopTimeoutMs / 1000} s.`),
      ),
    stopTimeoutMs,
  );
  await daemon.stop().catch(exitOnError);
  logger.info({ event: "stopped" }, "Stopped");
  await flushLogger();
}
