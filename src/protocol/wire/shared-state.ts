import { z } from "zod";
import { limits } from "../../limits.js";
import { isNodeName } from "../model/names.js";

// The bodies with which nodes replicate the shared map. docs/protocol.md is the specification.

export const bucketCount = 256;
/** How many nodes a `state-changes` body may name in `told`. */
export const maxToldNodes = 128;

const count = z.int().nonnegative();
const hash = z.string().regex(/^[0-9a-f]{1,16}$/);
/** SQLite would store half of a surrogate pair as another character, and the record would change at a restart. */
const text = (maxLength: number) =>
  z
    .string()
    .max(maxLength)
    .refine((value) => !/\p{Surrogate}/u.test(value));

/** One record: space, key, owner, value, expires, final, version, and how much longer it has to be kept. */
export const sharedRowSchema = z.tuple([
  text(limits.sharedKeyLength),
  text(limits.sharedKeyLength),
  text(limits.sharedKeyLength),
  text(limits.sharedValueBytes).nullable(),
  count.nullable(),
  z.boolean(),
  count,
  count.nullable(),
]);
export type SharedRow = z.infer<typeof sharedRowSchema>;

const records = z.array(sharedRowSchema);

export const sharedStateBodies = [
  z.object({ t: z.literal("state-digest"), digest: hash }),
  z.object({ t: z.literal("state-digest?"), digest: hash }),
  z.object({
    t: z.literal("state-changes"),
    records,
    told: z.array(z.string().refine(isNodeName)).max(maxToldNodes).nullable(),
  }),
  z.object({ t: z.literal("state-buckets?"), id: count }),
  z.object({ t: z.literal("state-buckets"), id: count, hashes: z.array(hash).length(bucketCount) }),
  z.object({
    t: z.literal("state-records?"),
    id: count,
    buckets: z.array(count.max(bucketCount - 1)).max(bucketCount),
    have: z.array(hash),
  }),
  z.object({ t: z.literal("state-records"), id: count, records, done: count }),
] as const;
