import { type Logger, levels, pino } from "pino";
import { escapeControls } from "../../text/display.js";
import { toWallClock } from "../../text/local-time.js";
import { goesToJournal, priorityPrefix } from "./systemd.js";

/** Beyond this backlog, lines are dropped and counted, so that a stuck reader cannot use up the daemon's memory. */
const maxBacklogBytes = 1024 * 1024;
const flushTimeoutMs = 1000;
const colours: Record<string, number> = { warn: 33, error: 31, fatal: 31 };

function formatForTerminal(line: string, coloured: boolean): string {
  const { level, time, msg, event, pid: _pid, err, ...fields } = JSON.parse(line);
  const label = levels.labels[level] ?? "";
  const colour = coloured && colours[label];
  const padded = label.toUpperCase().padEnd(5);
  const details = Object.entries({ ...fields, error: fields.error ?? err?.message })
    .filter(([, value]) => value !== undefined && value !== null)
    .map(
      ([name, value]) =>
        `${name}=${typeof value === "string" && /^\S+$/.test(value) ? value : JSON.stringify(value)}`,
    );
  const text = escapeControls([msg ?? event, ...details].join(" "));
  return `${toWallClock(time).toISOString().slice(11, 19)} ${colour ? `\x1b[${colour}m${padded}\x1b[0m` : padded} ${text}\n`;
}

function chooseFormat(): (line: string) => string {
  const { stdout } = process;
  if (stdout.isTTY) return (line) => formatForTerminal(line, stdout.hasColors());
  if (goesToJournal(1)) return (line) => priorityPrefix(Number(/\d+/.exec(line)?.[0])) + line;
  return (line) => line;
}

/** Logs to stdout as JSON. In the journal each line also has its priority, and a terminal gets readable lines. */
export function createLogger(level: string): Logger {
  const { stdout } = process;
  const format = chooseFormat();
  let dropped = 0;
  // A closed terminal or a full disk loses log lines, but must not stop the daemon.
  stdout.on("error", () => {});
  stdout.on("drain", () => {
    const lines = dropped;
    dropped = 0;
    if (lines > 0)
      logger.warn({ event: "log-dropped", lines }, "Dropped log lines because nothing was reading them");
  });
  const write = (line: string) => {
    if (stdout.writableLength > maxBacklogBytes) dropped++;
    else stdout.write(format(line));
  };
  const logger = pino({ level, base: { pid: process.pid } }, { write });
  return logger;
}

/** Waits briefly for the last lines to be written. Call it before exiting. */
export function flushLogger(): Promise<unknown> {
  return new Promise((resolve) => {
    setTimeout(resolve, flushTimeoutMs);
    process.stdout.write("", resolve);
  });
}
