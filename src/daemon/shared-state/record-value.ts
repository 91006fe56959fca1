import type { z } from "zod";
import type { SharedRecord } from "./record.js";

/** Returns null for a removal, and for a value that this release cannot read. */
export function parseValue<T>(schema: z.ZodType<T>, record: SharedRecord | undefined): T | null {
  if (!record?.value) return null;
  try {
    return schema.parse(JSON.parse(record.value));
  } catch {
    return null;
  }
}
