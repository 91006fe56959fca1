import { filesize } from "filesize";
import parseFilesize from "filesize-parser";
import parseMs, { type StringValue } from "ms";
import prettyMs from "pretty-ms";
import { invalidValue } from "./display.js";

/** The size parser is lenient: without this check it would read `1,024` as one byte, and accept bits. */
const sizePattern = /^\d{0,16}\.?\d{1,16} ?([kmgt]i?)?b?$/;

/** Reads a duration such as `500ms`, `1.5h`, `2 days` or `1h 30m`. A number alone counts seconds. */
export function parseDurationMs(text: string): number {
  const parts = text
    .trim()
    .replace(/^[\d.]+$/, "$&s")
    .split(/(?<=[a-z]) *(?=\d)/i);
  const partMs = (part: string) => (/^[\d.].*[a-z]$/i.test(part) ? parseMs(part as StringValue) : Number.NaN);
  const ms = Math.round(parts.reduce((sum, part) => sum + partMs(part), 0));
  if (Number.isSafeInteger(ms)) return ms;
  throw invalidValue(text, "is not a duration: write 500ms, 30s, 5m, 1h30m or 7d");
}

/** Reads a size in any letter case. `500MB` counts in thousands, while `2GiB` and `2g` count in 1,024s. */
export function parseSizeBytes(text: string): number {
  const size = text.trim().toLowerCase();
  const base = /[kmgt]b$/.test(size) ? 10 : 2;
  // The final b is left out, because the parser can take it to mean bits.
  const bytes = sizePattern.test(size) ? parseFilesize(size.replace(/b$/, ""), { base }) : Number.NaN;
  if (Number.isSafeInteger(bytes)) return bytes;
  throw invalidValue(text, "is not a size: write 4096, 500MB or 2GiB");
}

export function formatBytes(bytes: number): string {
  return filesize(bytes, { standard: "iec", round: 1 });
}

/** Shows at most two units, as in `1h 5m`. The library would cut 59.99 minutes to `59m 59s`, so round first. */
export function formatDuration(ms: number): string {
  const stepMs = ms < 1000 ? 1 : ms < 60_000 ? 100 : 1000;
  return prettyMs(Math.round(ms / stepMs) * stepMs, { unitCount: 2, hideYear: true });
}

export function formatRoundTrip(us: number): string {
  return us < 1000 ? `${us}us` : `${(us / 1000).toFixed(us < 100_000 ? 2 : 0)}ms`;
}
