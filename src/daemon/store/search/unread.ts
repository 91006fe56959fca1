// The queries behind read markers: what a user has not read, and what they have read of each log.
import { Attention, type Interests } from "../../../protocol/model/attention.js";
import { originalKind } from "../../../protocol/model/entry.js";
import { shortName } from "../../../protocol/model/visibility.js";
import type { Steps } from "../workers/serve-tasks.js";
import {
  extraField,
  filterFor,
  fromWanted,
  inAudiences,
  inRange,
  isRevised,
  isShort,
  type MessageReader,
  origin,
  type Range,
  type RowFilter,
  ranges,
  type Scope,
  stepEntries,
} from "./message-reader.js";
import { type ReadState, readThrough } from "./read-state.js";
import { drawText, hasControls } from "./words.js";

export interface UnreadQuery extends Scope {
  interests: Interests;
  /** Only the audiences in its `starts` are counted. */
  read: ReadState;
  /** The audiences in which the user's own messages from this node count too. */
  notes: number[];
}

export interface Unread {
  audience: number;
  unread: number;
  mentions: number;
  /** The position of the first unread message. */
  first: number;
}

export interface LastReadQuery extends Range {
  audiences: number[];
  /** How many entries those audiences have. */
  entries: number;
}

const mentionText = `iif(e.extra IS NULL, e.text,
  concat_ws(char(10), e.text, ${extraField("title")}, ${extraField("replyToUser")}))`;

const mayBeMention = `NOT ${isShort} OR ${isRevised} OR ((${mentionText} LIKE @like
  OR instr(e.text, char(27)) OR instr(e.text, char(8)) OR instr(e.text, char(13))) AND may_match(${mentionText}))`;

const countsInRange = `SELECT e.thread, count(*), min(e.pos), json_group_array(e.pos) FILTER (WHERE ${mayBeMention})
  FROM entries e NOT INDEXED WHERE ${inRange} AND e.kind = ${originalKind} AND NOT e.erased AND ${inAudiences}
    AND (NOT @hasMarks OR e.stamp > read_through(e.thread, e.log))
    AND (e.user <> @user OR e.thread IN (SELECT value FROM json_each(@notes))
      OR ${origin} IS NOT @node OR ${extraField("via")} IS NOT NULL)
    AND (NOT @ignores OR ${fromWanted})
  GROUP BY e.thread`;

/** Returns the counts of the audiences that have unread messages. */
export function* countUnread(store: MessageReader, query: UnreadQuery): Steps<Unread[]> {
  const { interests, read, notes, pruned, through } = query;
  const { user, node, highlights, ignored } = interests;
  const attention = new Attention(interests);
  const filter: RowFilter = {
    starts: read.starts,
    mayMatch: (text) => hasControls(text) || attention.pattern.test(text),
    wantsSender: (sender) => !attention.ignores(sender),
    readThrough: (audience, log) => readThrough(read, audience, log),
  };
  const name = shortName(user);
  const values = {
    user,
    node,
    // LIKE spares most texts the trip into JavaScript, but it ignores case only in ASCII.
    like: highlights.length === 0 && /^[ -~]*$/.test(name) ? `%${name}%` : "%",
    notes: JSON.stringify(notes),
    hasMarks: Number(read.marks.size > 0),
    ignores: Number(ignored.length > 0),
  };
  const oldestRead = [...read.starts.values()].reduce((least, start) => Math.min(least, start), through);
  const totals = new Map<number, Unread>();
  for (const range of ranges(Math.max(pruned, oldestRead), through, true)) {
    const rows = store.inRange<[number, number, number, string]>(countsInRange, range, values, filter);
    for (const [audience, unread, first, candidates] of rows) {
      const total = totals.get(audience) ?? { audience, unread: 0, mentions: 0, first };
      totals.set(audience, total);
      total.unread += unread;
      for (const position of JSON.parse(candidates) as number[]) {
        const message = store.shown(position);
        const isUnseen = message && !read.seen.has(message.id);
        if (isUnseen && attention.isMention(message, yield* drawText(message.text))) total.mentions++;
        yield;
      }
    }
    yield;
  }
  return [...totals.values()];
}

/** Returns, for each log, the highest stamp among these audiences' messages in the range. */
export function* lastRead(store: MessageReader, query: LastReadQuery): Steps<Map<string, number>> {
  const { audiences, entries, after, through } = query;
  const marks = new Map<string, number>();
  const note = (log: string, stamp: number) => marks.set(log, Math.max(stamp, marks.get(log) ?? stamp));
  if (entries < through - after) {
    const sql = `SELECT log, stamp, pos FROM entries INDEXED BY entries_in_order
      WHERE thread = @audience AND kind = ${originalKind} AND (stamp, log) > (@stamp, @log)
      ORDER BY stamp, log LIMIT ${stepEntries}`;
    for (const audience of audiences) {
      for (let last: [string, number, number] | undefined = ["", -1, 0]; last; ) {
        const rows: [string, number, number][] = store.all(sql, { audience, log: last[0], stamp: last[1] });
        for (const [log, stamp, position] of rows)
          if (position > after && position <= through) note(log, stamp);
        last = rows[stepEntries - 1];
        yield;
      }
    }
  } else {
    const sql = `SELECT e.log, max(e.stamp) FROM entries e NOT INDEXED
      WHERE ${inRange} AND e.kind = ${originalKind} AND ${inAudiences} GROUP BY e.log`;
    const filter = filterFor(audiences);
    for (const range of ranges(after, through, true)) {
      for (const [log, stamp] of store.inRange<[string, number]>(sql, range, {}, filter)) note(log, stamp);
      yield;
    }
  }
  // A mark would also cover the entries that this node lost to damage, which the user may never have seen.
  for (const [log] of store.all<[string]>("SELECT DISTINCT log FROM holes", {})) marks.delete(log);
  return marks;
}
