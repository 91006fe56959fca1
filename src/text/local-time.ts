// Local time as `date` shows it. Use these instead of Date's local methods, which misread some values of TZ.
import { posixOffsetMs } from "./posix-zone.js";

const dayMs = 86_400_000;

function offsetMs(ms: number): number {
  return posixOffsetMs(process.env.TZ ?? "", ms) ?? -60_000 * new Date(ms).getTimezoneOffset();
}

/** Returns a Date whose UTC fields, such as `getUTCHours()`, give the local time. */
export function toWallClock(time: string | number | Date): Date {
  const ms = new Date(time).getTime();
  return new Date(ms + offsetMs(ms));
}

/** The reverse of `toWallClock`. A time that a change of the clocks skips or repeats gets the offset before the change. */
export function fromWallClock(wallMs: number): number {
  const offsets = [offsetMs(wallMs - dayMs), offsetMs(wallMs + dayMs)] as const;
  return wallMs - (offsets.find((offset) => offsetMs(wallMs - offset) === offset) ?? offsets[0]);
}
