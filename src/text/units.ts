import { ChatError } from "../errors.js";
import { quoted } from "./display.js";

const msPer = new Map([
  ["ms", 1],
  ["", 1000],
  ["s", 1000],
  ["m", 60_000],
  ["h", 3_600_000],
  ["d", 86_400_000],
]);

const bytesPer = new Map([
  ["", 1],
  ["b", 1],
  ...["k", "m", "g", "t"].flatMap((prefix, index): [string, number][] => [
    [prefix, 1024 ** (index + 1)],
    [`${prefix}ib`, 1024 ** (index + 1)],
    [`${prefix}b`, 1000 ** (index + 1)],
  ]),
]);

function scaled(text: string, units: ReadonlyMap<string, number>): number | null {
  const [, amount, unit = ""] =
    /^(\d{1,16}(?:\.\d{1,16})?|\.\d{1,16}) ?([a-z]*)$/.exec(text.trim().toLowerCase()) ?? [];
  const value = Math.round(Number(amount) * (units.get(unit) ?? Number.NaN));
  return Number.isSafeInteger(value) ? value : null;
}

export function parseDurationMs(text: string): number {
  const ms = scaled(text, msPer);
  if (ms !== null) return ms;
  throw new ChatError("invalid", `${quoted(text)} is not a duration: write 500ms, 30s, 5m, 2h or 7d.`);
}

export function parseSizeBytes(text: string): number {
  const bytes = scaled(text, bytesPer);
  if (bytes !== null) return bytes;
  throw new ChatError("invalid", `${quoted(text)} is not a size: write 4096, 500MB or 2GiB.`);
}

export function formatBytes(bytes: number): string {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** step).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** At most two units, as in `1h 5m`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const used = (part: string) => !part.startsWith("0");
  return parts.slice(parts.findIndex(used)).slice(0, 2).filter(used).join(" ");
}
