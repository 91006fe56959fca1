// Checks of what callers pass. C would wrap a number that is out of range, and act on the result.
import { inspect } from "node:util";
import { RdmaError } from "./errors.js";

function invalid(name: string, wanted: string, value: unknown): RdmaError {
  const shown = inspect(value, { depth: 0, maxStringLength: 60, breakLength: Infinity });
  return new RdmaError("EINVAL", `${name} must be ${wanted}, not ${shown}.`);
}

export function record<T>(name: string, value: T): T {
  if (typeof value === "object" && value !== null) return value;
  throw invalid(name, "an object", value);
}

export function abortSignal(value: unknown): void {
  if (value !== undefined && !(value instanceof AbortSignal))
    throw invalid("signal", "an AbortSignal", value);
}

export function integer(name: string, value: unknown, least: number, most: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
  throw invalid(name, `a whole number from ${least} to ${most}`, value);
}

/** As in node:net, a string of digits will do, since ports often come from arguments and variables. */
export function portNumber(value: unknown, least: number): number {
  return integer(
    "port",
    typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value,
    least,
    65535,
  );
}

export function text(name: string, value: unknown): string {
  if (typeof value === "string" && value !== "" && !value.includes("\0")) return value;
  throw invalid(name, "a non-empty string", value);
}

export function bytes(name: string, value: unknown, mostBytes: number): Buffer {
  if (typeof value !== "string" && !(value instanceof Uint8Array)) {
    throw invalid(name, "a string or a Uint8Array", value);
  }
  const buffer =
    typeof value === "string"
      ? Buffer.from(value)
      : Buffer.from(value.buffer, value.byteOffset, value.length);
  if (buffer.length <= mostBytes) return buffer;
  throw new RdmaError("EMSGSIZE", `${name} has ${buffer.length} bytes, and the limit is ${mostBytes}.`);
}
