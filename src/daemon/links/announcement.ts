// What a daemon multicasts to be found: MAGIC, a nonce, JSON sealed with AES-256-GCM, and the tag.
// It holds no time, since clocks may be wrong. A replay only repeats an address that a key holder gave.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { z } from "zod";
import { isNodeName } from "../../protocol/model/names.js";

const MAGIC = Buffer.from("RDMACHD1");
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const announcementSchema = z.object({
  node: z.string().refine(isNodeName),
  host: z.string().refine(isIP),
  /** 0 from a node that does not listen, and so can only ask. */
  port: z.int().min(0).max(65_535),
  /** The sender has just joined, and would like to hear from the others. */
  asks: z.boolean(),
});

export type Announcement = z.infer<typeof announcementSchema>;

/** Keys for this use alone. Daemons with no key (--insecure) share a public one, and find only each other. */
export function announcementKeys(clusterKeys: readonly Buffer[]): [Buffer, ...Buffer[]] {
  const derive = (key: Buffer | string) =>
    Buffer.from(hkdfSync("sha256", key, "", "rdma-chat discovery", 32));
  const [first = "insecure", ...rest] = clusterKeys;
  return [derive(first), ...rest.map(derive)];
}

export function seal(announcement: Announcement, key: Buffer): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(MAGIC);
  const body = [cipher.update(JSON.stringify(announcement)), cipher.final()];
  return Buffer.concat([MAGIC, nonce, ...body, cipher.getAuthTag()]);
}

/** "other-key" if it looks like an announcement but no key opens it; "noise" if it is none at all. */
export function unseal(datagram: Buffer, keys: readonly Buffer[]): Announcement | "other-key" | "noise" {
  const bodyAt = MAGIC.length + NONCE_BYTES;
  if (datagram.length <= bodyAt + TAG_BYTES || !MAGIC.equals(datagram.subarray(0, MAGIC.length)))
    return "noise";
  for (const key of keys) {
    const decipher = createDecipheriv("aes-256-gcm", key, datagram.subarray(MAGIC.length, bodyAt));
    decipher.setAAD(MAGIC).setAuthTag(datagram.subarray(-TAG_BYTES));
    const body = decipher.update(datagram.subarray(bodyAt, -TAG_BYTES));
    try {
      decipher.final();
    } catch {
      continue;
    }
    try {
      return announcementSchema.parse(JSON.parse(body.toString()));
    } catch {
      return "noise";
    }
  }
  return "other-key";
}
