import { type Logger, levels, pino } from "pino";
import { escapeControls } from "../../text/display.js";
import { goesToJournal, priorityPrefix } from "./journal.js";

/** Past this, lines are dropped and counted: a stuck reader of the log must not grow the daemon. */
const backlogBytes = 1024 * 1024;
const flushMs = 1000;
const colours: Record<string, number> = { warn: 33, error: 31, fatal: 31 };

function readable(line: string, coloured: boolean): string {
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
  const words = escapeControls([msg ?? event, ...details].join(" "));
  return `${new Date(time).toTimeString().slice(0, 8)} ${colour ? `\x1b[${colour}m${padded}\x1b[0m` : padded} ${words}\n`;
}

function chooseFormat(): (line: string) => string {
  const { stdout } = process;
  if (stdout.isTTY) return (line) => readable(line, stdout.hasColors());
  if (goesToJournal(1)) return (line) => priorityPrefix(Number(/\d+/.exec(line)?.[0])) + line;
  return (line) => line;
}

/** JSON on stdout; with a priority for the journal; readable on a terminal. */
export function createLog(level: string): Logger {
  const { stdout } = process;
  const format = chooseFormat();
  let dropped = 0;
  // A closed terminal or a full disk costs log lines, not the daemon.
  stdout.on("error", () => {});
  stdout.on("drain", () => {
    const lines = dropped;
    dropped = 0;
    if (lines > 0) log.warn({ event: "log-dropped", lines }, "Nobody read the log for a while");
  });
  const write = (line: string) => {
    if (stdout.writableLength > backlogBytes) dropped++;
    else stdout.write(format(line));
  };
  const log = pino({ level, base: { pid: process.pid } }, { write });
  return log;
}

/** Gives the last lines a moment to leave, before an exit. */
export function flushLog(): Promise<unknown> {
  return new Promise((resolve) => {
    setTimeout(resolve, flushMs);
    process.stdout.write("", resolve);
  });
}
