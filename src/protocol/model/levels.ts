import type { Level } from "./message.js";

/** From the least serious to the most. This file is apart from the schemas, so that it loads without zod. */
export const levels: readonly Level[] = ["info", "warn", "error"];

/** A level from a later release counts as `info`. */
export function toLevel(level: string): Level {
  return level === "warn" || level === "error" ? level : "info";
}

export function isAtLeast(level: Level, lowest: Level): boolean {
  return levels.indexOf(level) >= levels.indexOf(lowest);
}
