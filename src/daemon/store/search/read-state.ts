import type { Shown } from "./message-reader.js";

/** For each log, the stamp of the last message that a user has read in one conversation. */
export type LogMarks = ReadonlyMap<string, number>;

/** What one user has read, on this node and on others. */
export interface ReadState {
  /** For each audience, the position up to which the user has read it. */
  starts: ReadonlyMap<number, number>;
  /** For some audiences, what the user has read beyond that position on other nodes. */
  marks: ReadonlyMap<number, LogMarks>;
  /** The ids of the mentions that the user has read one by one. */
  seen: ReadonlySet<string>;
}

export function readThrough({ marks }: ReadState, audience: number, log: string): number {
  return marks.get(audience)?.get(log) ?? -1;
}

export function isUnreadMention(
  state: ReadState,
  { id, audience, position, log, stamp }: Pick<Shown, "id" | "audience" | "position" | "log" | "stamp">,
): boolean {
  return (
    position > (state.starts.get(audience) ?? 0) &&
    stamp > readThrough(state, audience, log) &&
    !state.seen.has(id)
  );
}
