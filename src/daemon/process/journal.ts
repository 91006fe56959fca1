import { fstatSync } from "node:fs";

/** Children inherit JOURNAL_STREAM even when their output goes elsewhere, so it names the very stream. */
export function goesToJournal(fd: number): boolean {
  if (!process.env.JOURNAL_STREAM) return false;
  const { dev, ino } = fstatSync(fd, { bigint: true });
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

/** The syslog priority of a pino level, as the prefix that the journal reads and strips. */
export function priorityPrefix(level: number): string {
  return `<${level >= 60 ? 2 : level >= 50 ? 3 : level >= 40 ? 4 : level >= 30 ? 6 : 7}>`;
}
