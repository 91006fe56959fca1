import { ChatError } from "../../errors.js";
import type { Params } from "../../protocol/api/methods.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import {
  formatTarget,
  isSender,
  parseNodeName,
  parseTarget,
  splitSender,
} from "../../protocol/model/names.js";
import type { Replica } from "../replication/replica.js";
import { parseExtra } from "../store/log/extra.js";
import type { Heading } from "../store/log/survey.js";
import type { Store } from "../store/store.js";

type Criteria = Pick<Params<"admin.deleteFrom">, "from" | "via" | "to" | "since" | "until">;

/** The room messages that a bulk delete applies to. It never includes a direct or group message, not even in a count. */
export class MessageSelection {
  readonly #from: string;
  readonly #via: string | undefined;
  readonly #room: string | undefined;
  readonly #since: number;
  readonly #until: number;

  constructor(
    private readonly criteria: Criteria,
    private readonly store: Pick<Store, "survey" | "entries" | "audiences">,
    private readonly replica: Pick<Replica, "catalog">,
  ) {
    const { from, via, to, since, until } = criteria;
    const target = to === undefined ? undefined : parseTarget(to);
    if (target && target.kind !== "room") {
      throw new ChatError(
        "invalid",
        "Only messages in rooms can be erased in bulk. To erase a direct or group message, give its id.",
      );
    }
    this.#from = from;
    this.#via = via === undefined ? undefined : parseNodeName(via);
    this.#room = target && formatTarget(target);
    this.#since = since === undefined ? Number.NEGATIVE_INFINITY : Date.parse(since);
    this.#until = until === undefined ? Number.POSITIVE_INFINITY : Date.parse(until);
    if (this.#since > this.#until) throw new ChatError("invalid", "The period ends before it begins.");
  }

  /** Says what is selected, for the admin log. */
  get description(): string {
    const { from, via, since, until } = this.criteria;
    return Object.entries({ from, via, to: this.#room, since, until })
      .flatMap(([name, value]) => (value === undefined ? [] : `${name} ${value}`))
      .join(" ");
  }

  /** Yields the ids of the messages that arrived up to a position, a few at a time. */
  async *ids(through: number, stop: AbortSignal): AsyncIterable<string[]> {
    const { survey, entries } = this.store;
    const from = this.#from;
    const anyUser = this.#via !== undefined || from.endsWith(":");
    const users = anyUser ? null : [from, from.replace(/^@/, ""), splitSender(from).user];
    // A message that was pruned before it reached this node can still be here as its revisions.
    const revisedOnly = new Set<string>();
    for await (const headings of survey.headings(through, users, stop)) {
      const ids: string[] = [];
      for (const heading of headings) {
        const { log, seq, ref } = heading;
        if (!this.#matches(heading)) continue;
        if (ref === null) ids.push(formatMessageId(log, seq));
        else if (!revisedOnly.has(ref) && !entries.has(ref)) {
          revisedOnly.add(ref);
          ids.push(ref);
        }
      }
      yield ids;
    }
  }

  #matches({ log, audience, user, time, extra }: Heading): boolean {
    const { to } = this.store.audiences.get(audience);
    if (!to.startsWith("#") || (this.#room ?? to) !== to) return false;
    if (time < this.#since || time > this.#until) return false;
    const { via } = parseExtra(extra);
    if (via !== this.#via) return false;
    return isSender(
      this.#from,
      via === undefined ? `${user}@${this.replica.catalog.logs.get(log)?.origin}` : user,
    );
  }
}
