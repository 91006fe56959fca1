import type { GroupAccess } from "../messaging/group-access.js";
import type { ChangeNotifier } from "./change-notifier.js";
import type { Session } from "./session.js";

const pollMs = 2500;

/**
 * The name service announces nothing, so this polls it for the users who are subscribed or watching. That keeps their
 * answers fresh, and tells their windows when a group conversation appears or disappears.
 */
export class MembershipWatcher {
  readonly #sessions = new Set<Session>();
  /** Each user's groups at the last poll. */
  #groups = new Map<string, string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly groupAccess: Pick<GroupAccess, "groupsOf">,
    private readonly changes: Pick<ChangeNotifier, "notify">,
  ) {}

  add(session: Session): void {
    if (this.#sessions.has(session)) return;
    this.#sessions.add(session);
    session.whenClosed(() => this.#sessions.delete(session));
    this.#timer ??= setTimeout(() => this.#poll(), pollMs).unref();
  }

  #poll(): void {
    const before = this.#groups;
    this.#groups = new Map();
    for (const { reader } of this.#sessions) {
      const { user } = reader;
      if (this.#groups.has(user)) continue;
      const groups = this.groupAccess.groupsOf(user).join(":");
      this.#groups.set(user, groups);
      if (groups !== (before.get(user) ?? "")) this.changes.notify("rooms", user);
    }
    this.#timer = this.#sessions.size > 0 ? this.#timer?.refresh() : undefined;
  }
}
