import { invalidValue } from "../../text/display.js";

const periods = { s: 1000, m: 60_000, h: 3_600_000 };
const maxMessages = 1_000_000;
const pattern = /^(\d+) ?(?:\/ ?(s|sec|second|m|min|minute|h|hour))?$/;

/** A user may send this many messages at once, and then as many again in each period. */
export interface Rate {
  messages: number;
  periodMs: number;
}

/** Reads `10/s`, `600/m` or `5000/h`. A number alone counts per second. Returns null for `off`. */
export function parseRate(text: string): Rate | null {
  if (text.toLowerCase() === "off") return null;
  const [, count, unit = "s"] = pattern.exec(text.toLowerCase()) ?? [];
  const messages = Number(count);
  if (messages >= 1 && messages <= maxMessages)
    return { messages, periodMs: periods[unit[0] as keyof typeof periods] };
  throw invalidValue(
    text,
    `is not a rate: write 10/s, 600/m or 5000/h with a number from 1 to ${maxMessages}, or off`,
  );
}

export function formatRate(rate: Rate | null): string {
  if (!rate) return "off";
  const [unit] = Object.entries(periods).find(([, ms]) => ms === rate.periodMs) ?? [];
  return `${rate.messages}/${unit}`;
}
