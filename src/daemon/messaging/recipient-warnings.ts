import { formatTarget, isUserName, splitSender, type Target } from "../../protocol/model/names.js";
import { type Reader, shortName } from "../../protocol/model/visibility.js";
import { escapeControls, quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import type { Replica } from "../replication/replica.js";
import type { Store } from "../store/store.js";
import { userId, userName } from "../system/host.js";
import { AudienceFilter } from "./visibility.js";

export type WarningStore = Pick<Store, "entries" | "audiences" | "searcher">;

/** A slow directory service delays the answer to a send by at most this long. */
const lookupMs = 1000;
/** A busy sender names the same user again and again, so each sender's last check is reused for this long. */
const reuseMs = 2000;

/** Returns the login as the system spells it. A directory service also answers to other spellings. */
async function loginOf(name: string): Promise<string | null> {
  const uid = await userId(name);
  return uid === null ? null : userName(uid);
}

/**
 * Warns a sender whose direct message is for an unknown user with nearly the name of a known one. It uses only
 * what the sender may see anyway, so it reveals nothing of other people's direct messages.
 */
export class RecipientWarnings {
  readonly #lastChecks = new Map<
    string,
    { user: string; likely: Promise<string | undefined>; endedAt?: number }
  >();

  constructor(
    private readonly store: WarningStore,
    private readonly replica: Pick<Replica, "directory">,
  ) {}

  /** It never rejects, because the message is sent whatever the outcome. */
  async about(
    target: Extract<Target, { user: string }>,
    sender: Reader,
    done = "The message was sent",
  ): Promise<string | undefined> {
    const user = await this.#check(target.user, sender);
    if (user === undefined) return undefined;
    const suggestion = escapeControls(formatTarget({ ...target, user }));
    return `${done}, but no user named ${quoted(target.user)} is known here. Did you mean ${suggestion}?`;
  }

  #check(user: string, sender: Reader): Promise<string | undefined> | undefined {
    const last = this.#lastChecks.get(sender.user);
    // Each sender has one check under way at most, so that a flood of names cannot become a flood of lookups.
    if (last && last.endedAt === undefined) return last.user === user ? last.likely : undefined;
    if (last?.user === user && performance.now() - (last.endedAt ?? 0) < reuseMs) return last.likely;
    const found = this.#likelyUser(user, sender).catch(() => undefined);
    const late = new Promise<undefined>((resolve) => {
      const timer = setTimeout(() => resolve(undefined), lookupMs).unref();
      void found.then(() => {
        clearTimeout(timer);
        this.#lastChecks.set(sender.user, { user, likely: found, endedAt: performance.now() });
      });
    });
    const likely = Promise.race([found, late]);
    this.#lastChecks.set(sender.user, { user, likely });
    return likely;
  }

  async #likelyUser(user: string, sender: Reader): Promise<string | undefined> {
    const { audiences, entries, searcher } = this.store;
    const known = new Set([sender.user, ...this.replica.directory.people.map((person) => person.user)]);
    if (known.has(user) || /^\d+$/.test(user)) return undefined;
    const login = await loginOf(user);
    if (login === user) return undefined;
    const filter = new AudienceFilter(sender);
    const visible = audiences.all.filter((audience) => filter.includes(audience));
    for (const { from, creator } of visible) known.add(from ? splitSender(from).user : creator);
    if (known.has(user)) return undefined;
    if (login !== null) return login;
    const scope = { pruned: entries.prunedThrough, through: entries.lastPosition };
    const recent = await searcher.senders(sender.user, { ...scope, audiences: visible.map(({ id }) => id) });
    for (const name of recent) known.add(name);
    if (known.has(user)) return undefined;
    const users = [...known].filter(isUserName);
    const lower = user.toLowerCase();
    return (
      users.find((name) => shortName(name).toLowerCase() === lower) ??
      (await loginOf(user.toUpperCase())) ??
      nearest(user, users)
    );
  }
}
