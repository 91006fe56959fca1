import { deleteKindCode, type Entry, entryHeaderBytes } from "../../../protocol/model/entry.js";

/** What entries take of the store. docs/limits.md explains both figures. */
export interface Usage {
  /** The bytes of messages and revisions that can still be read. */
  live: number;
  /** The bytes of the rows that hold a place in a log: erased entries, blanks and deletes. */
  remains: number;
}

/** An erased message and its delete together cost no more than the message did, so deleting never causes pruning. */
export const remainsBytes = entryHeaderBytes / 2;
export const onceKeyBytes = 96;

export function isRemains({ kind, erased }: Pick<Entry, "kind"> & { erased?: boolean | number }): boolean {
  return Boolean(erased) || kind === deleteKindCode;
}

/** The cost of an entry that can be read. */
export function liveBytes({ text, extra }: Pick<Entry, "text" | "extra">): number {
  return entryHeaderBytes + Buffer.byteLength(text) + (extra === null ? 0 : Buffer.byteLength(extra));
}
