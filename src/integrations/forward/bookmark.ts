import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "zod";
import { ChatError, codeOf } from "../../errors.js";
import { tryLock } from "../../lock.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";

const placeSchema = z.object({
  /** Every message up to this cursor has been forwarded, refused or left out. */
  cursor: z.string(),
  /** When that was true. A node that does not know the cursor starts from this time. */
  time: z.iso.datetime(),
});

export type Place = z.infer<typeof placeSchema>;

/** The file in which a forwarder keeps its place. */
export class Bookmark {
  constructor(readonly path: string) {}

  /** Keeps a second forwarder on this machine from using the file, until this process ends. */
  async lock(): Promise<void> {
    if (await tryLock(`forward-${createHash("sha256").update(this.path).digest("hex")}`)) return;
    throw new ChatError(
      "limit",
      "This forwarder is running already. Stop it, or give this one another --name.",
    );
  }

  /** Returns null if this forwarder has never run. */
  load(): Place | null {
    try {
      return placeSchema.parse(JSON.parse(readFileSync(this.path, "utf8")));
    } catch (error) {
      if (codeOf(error) === "ENOENT") return null;
      if (codeOf(error)) throw fileError("read", this.path, error);
      throw new ChatError(
        "invalid",
        `${quoted(this.path)} is damaged. Remove it to start with new messages.`,
      );
    }
  }

  save(place: Place): void {
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      writeFileSync(`${this.path}.new`, `${JSON.stringify(place)}\n`, { mode: 0o600, flush: true });
      renameSync(`${this.path}.new`, this.path);
    } catch (error) {
      throw fileError("write", this.path, error);
    }
  }
}
