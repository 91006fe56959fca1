// Checks the arguments that callers pass. The addon would wrap a number that is out of range, and then use
// it.
import { inspect } from "node:util";
import { RdmaError } from "./errors.js";

function invalidArgument(name: string, expected: string, value: unknown): RdmaError {
  const shown = inspect(value, { depth: 0, maxStringLength: 60, breakLength: Infinity });
  return new RdmaError("EINVAL", `${name} must be ${expected}, not ${shown}.`);
}

export function checkObject<T>(name: string, value: T): T {
  if (typeof value === "object" && value !== null) return value;
  throw invalidArgument(name, "an object", value);
}

export function checkSignal(value: unknown): void {
  if (value !== undefined && !(value instanceof AbortSignal))
    throw invalidArgument("signal", "an AbortSignal", value);
}

export function checkInteger(name: string, value: unknown, min: number, max: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value;
  throw invalidArgument(name, `a whole number from ${min} to ${max}`, value);
}

/** As in node:net, a string of digits is accepted, since ports often come from the command line. */
export function checkPort(value: unknown, min: number): number {
  return checkInteger(
    "port",
    typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value,
    min,
    65535,
  );
}

export function checkString(name: string, value: unknown): string {
  if (typeof value === "string" && value !== "" && !value.includes("\0")) return value;
  throw invalidArgument(name, "a non-empty string", value);
}

export function checkBytes(name: string, value: unknown, maxBytes: number): Buffer {
  if (typeof value !== "string" && !(value instanceof Uint8Array)) {
    throw invalidArgument(name, "a string or a Uint8Array", value);
  }
  const buffer =
    typeof value === "string"
      ? Buffer.from(value)
      : Buffer.from(value.buffer, value.byteOffset, value.length);
  if (buffer.length <= maxBytes) return buffer;
  throw new RdmaError("EMSGSIZE", `${name} has ${buffer.length} bytes, and the limit is ${maxBytes}.`);
}
