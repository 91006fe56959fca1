import { setTimeout as sleep } from "node:timers/promises";
import { ChatError } from "../../errors.js";
import { formatTarget, groupOf, parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import type { Draft } from "../replication/draft.js";
import type { Audience } from "../store/log/audiences.js";
import type { StoredEntry } from "../store/log/entries.js";
import { withChecked } from "../store/log/extra.js";
import type { Store } from "../store/store.js";
import { type Groups, noAnswer } from "../system/groups.js";
import type { AudienceFilter } from "./visibility.js";

/** How often a subscription that waits for the name service looks again. */
const retryMs = 500;

const targetOf = (group: string) => formatTarget({ kind: "group", group });

/** A group that does not exist gets the same error, so that nobody can tell the two apart. */
function notMember(group: string): ChatError {
  return new ChatError(
    "forbidden",
    `You are not in a group named ${quoted(group)}. Run \`id "$USER"\` on the daemon's node to list your groups.`,
  );
}

/**
 * Decides who may write to a group, and has the name service's answers ready before a read needs them. It does not
 * decide who may read, which is left to `canRead`. Each method that returns a promise does so only if it must wait.
 */
export class GroupAccess {
  constructor(
    private readonly groups: Groups,
    private readonly store: Pick<Store, "audiences" | "entries">,
  ) {}

  /**
   * Returns a group's target as the system spells it, so that one group has one conversation. For anyone but a member
   * it throws if `mustBeMember` is true, and otherwise leaves the text as it is.
   */
  spell(user: string, text: string, mustBeMember: boolean): string | Promise<string> {
    const target = parseTarget(text);
    if (target.kind !== "group") return text;
    const { group } = target;
    const spell = (name: string | null) => {
      if (name === null && mustBeMember) throw notMember(group);
      // Another node's name service may have spelled it in this way.
      if (name === null || name === group || this.store.audiences.hasGroup(group)) return text;
      // The rest of the request asks about the group by its new spelling.
      return this.groups.refresh(user, [name])?.then(() => targetOf(name)) ?? targetOf(name);
    };
    const found = this.groups.find(user, group);
    return found instanceof Promise ? found.then(spell) : spell(found);
  }

  /** Returns a draft for a group with the note that membership was checked. Throws if its user is not a member. */
  checkedDraft(draft: Draft, original: StoredEntry | null): Draft {
    // An entry that refers to a message has the same readers as that message, and its kind says who may write it.
    if (original && !original.audience.checked) return draft;
    if (!original) {
      const group = groupOf(draft.to) ?? "";
      const member = this.groups.knownMembership(draft.user, group);
      if (!member) throw member === undefined ? noAnswer() : notMember(group);
    }
    return { ...draft, extra: withChecked(draft.extra) };
  }

  /** For a read that covers every conversation. `more` adds groups that have no messages. */
  beforeListing(user: string, more: readonly string[] = []): Promise<unknown> | undefined {
    return this.groups.refresh(user, [...this.store.audiences.groups, ...more]);
  }

  beforeFinding(user: string, ids: readonly string[]): Promise<unknown> | undefined {
    const { audiences, entries } = this.store;
    if (audiences.groups.length === 0) return undefined;
    return this.groups.refresh(
      user,
      ids.flatMap((id) => groupOf(entries.find(id)?.audience.to ?? "") ?? []),
    );
  }

  /**
   * For a subscription that is about to pass an entry of this audience, or by default of any. One that names a group
   * waits for as long as it takes, so that it misses nothing. Any other waits briefly, so that its rooms keep moving.
   */
  beforeDelivery(filter: AudienceFilter, audience?: Audience): Promise<unknown> | undefined {
    const { user } = filter.reader;
    const groups = audience ? [groupOf(audience.to) ?? []].flat() : this.store.audiences.groups;
    if (!filter.hasTargets) return this.groups.refresh(user, groups);
    const named = groups.filter((group) => filter.names(targetOf(group)));
    const lookup = this.groups.refresh(user, named);
    return lookup ?? (this.#areKnown(user, named) ? undefined : sleep(retryMs, null, { ref: false }));
  }

  /** Whether some conversations may be hidden from the user only because the name service has not answered. */
  isInDoubt(user: string): boolean {
    return !this.#areKnown(user, this.store.audiences.groups);
  }

  /** Returns the groups whose conversations the user may read now. */
  groupsOf(user: string): string[] {
    return this.store.audiences.groups.filter((group) => this.groups.knownMembership(user, group));
  }

  #areKnown(user: string, groups: readonly string[]): boolean {
    return groups.every((group) => this.groups.knownMembership(user, group) !== undefined);
  }
}
