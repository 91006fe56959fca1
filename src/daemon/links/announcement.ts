// The datagram that a daemon multicasts so that others find it. It consists of the magic bytes, a nonce, JSON
// encrypted with AES-256-GCM, and the tag. It has no timestamp, because clocks may be wrong. Replaying one is
// harmless: that only repeats an address which a holder of the key announced.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { z } from "zod";
import { isNodeName } from "../../protocol/model/names.js";

const magic = Buffer.from("RDMACHD1");
const nonceBytes = 12;
const tagBytes = 16;

const announcementSchema = z.object({
  node: z.string().refine(isNodeName),
  host: z.string().refine(isIP),
  /** A node that does not listen sends 0. It can find others, but they cannot dial it. */
  port: z.int().min(0).max(65_535),
  /** Whether the sender asks the others to announce themselves, as it does when it has just joined. */
  asks: z.boolean(),
});

export type Announcement = z.infer<typeof announcementSchema>;

/** Derives keys that serve only for discovery. Daemons with --insecure share a public one, so they find only each other. */
export function announcementKeys(clusterKeys: readonly Buffer[]): [Buffer, ...Buffer[]] {
  const derive = (key: Buffer | string) =>
    Buffer.from(hkdfSync("sha256", key, "", "rdma-chat discovery", 32));
  const [first = "insecure", ...rest] = clusterKeys;
  return [derive(first), ...rest.map(derive)];
}

export function seal(announcement: Announcement, key: Buffer): Buffer {
  const nonce = randomBytes(nonceBytes);
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(magic);
  const body = [cipher.update(JSON.stringify(announcement)), cipher.final()];
  return Buffer.concat([magic, nonce, ...body, cipher.getAuthTag()]);
}

/** Returns "other-key" for an announcement that none of the keys decrypts, and "noise" for any other datagram. */
export function unseal(datagram: Buffer, keys: readonly Buffer[]): Announcement | "other-key" | "noise" {
  const bodyOffset = magic.length + nonceBytes;
  if (datagram.length <= bodyOffset + tagBytes || !magic.equals(datagram.subarray(0, magic.length)))
    return "noise";
  for (const key of keys) {
    const decipher = createDecipheriv("aes-256-gcm", key, datagram.subarray(magic.length, bodyOffset));
    decipher.setAAD(magic).setAuthTag(datagram.subarray(-tagBytes));
    const body = decipher.update(datagram.subarray(bodyOffset, -tagBytes));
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
