import type { Entry, LogInfo } from "../../protocol/model/entry.js";
import type { OnceKey } from "./environment.js";

/** An entry from a local client, before it has a log, a sequence number and a stamp. */
export interface Draft extends Omit<Entry, "stamp" | "time" | "erased"> {
  dest: string | null;
  time?: number | undefined;
  once?: OnceKey | undefined;
  /** The texts of further entries, which directly follow this one and are like it in every other way. */
  more?: readonly string[] | undefined;
  /** A once-key for each of them. They end before the first key that has been used. */
  moreOnce?: readonly OnceKey[] | undefined;
  /** The draft is out of turn unless the drafts before it with the same tally have stored `offset` entries. */
  turn?: { tally: Tally; offset: number } | undefined;
}

/** Only the committer changes it. */
export interface Tally {
  stored: number;
}

export type Outcome =
  | { state: "stored"; log: LogInfo; seq: number; entry: Entry; position: number; messages: number }
  | { state: "duplicate"; id: string; messages: number }
  /** Its offset is wrong, or its producer's number is neither that of the last send nor the next one. */
  | { state: "out of turn" }
  | { state: "failed"; error: unknown };
