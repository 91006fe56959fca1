import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { isUserName } from "../../protocol/model/names.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Clock } from "../replication/environment.js";
import { systemClock } from "./clock.js";
import { findGroup, groupIds, type UnixGroup, userName } from "./host.js";
import { LookupCache } from "./lookup-cache.js";

export interface NameService {
  groupIdsOf(user: string): Promise<readonly number[]>;
  findGroup(name: string): Promise<UnixGroup | null>;
}

const systemNameService: NameService = {
  async groupIdsOf(user) {
    const gids = await groupIds(user);
    if (gids || !/^\d+$/.test(user)) return gids ?? [];
    // The daemon knows a user by their uid if their login has a space in it.
    const login = await userName(Number(user));
    return login === null || isUserName(login) ? [] : ((await groupIds(login)) ?? []);
  },
  findGroup,
};

/** Says who is in which Unix group, as the name service reported it at most `limits.membershipMs` ago. */
export class Groups {
  readonly #gids: LookupCache<ReadonlySet<number>>;
  readonly #groups: LookupCache<UnixGroup | null>;
  /** How many look-ups of groups that each user has named are under way. */
  readonly #lookups = new Map<string, number>();

  constructor(names = systemNameService, clock: Pick<Clock, "elapsed" | "after"> = systemClock) {
    this.#gids = new LookupCache(async (user) => new Set(await names.groupIdsOf(user)), clock);
    this.#groups = new LookupCache((name) => names.findGroup(name), clock);
  }

  /** Returns a reader whose groups follow the name service for as long as it is used. */
  readerFor(user: string, node: string): Reader {
    return { user, node, isMember: (group) => this.knownMembership(user, group) === true };
  }

  /** Rejects with `unreachable` if the name service fails or does not answer in time. */
  async isMember(user: string, group: string): Promise<boolean> {
    return (await this.find(user, group)) !== null;
  }

  /**
   * Returns the group's name as the system spells it, or null if there is no such group or the user is not in it.
   * It returns a promise only if it has to ask the name service.
   */
  find(user: string, group: string): string | null | Promise<string | null> {
    const isNew = !this.#groups.has(group);
    if (isNew && (this.#lookups.get(user) ?? 0) >= limits.groupLookupsPerUser) {
      throw new ChatError(
        "limit",
        `The name service has yet to answer about ${limits.groupLookupsPerUser} groups that you named, which is the limit. Try again later.`,
      );
    }
    const wait = this.refresh(user, [group]);
    const lookup = isNew ? this.#groups.pending(group) : undefined;
    if (lookup) {
      this.#countLookup(user, 1);
      void lookup.then(() => this.#countLookup(user, -1));
    }
    const answer = () => {
      const member = this.knownMembership(user, group);
      if (member === undefined) throw noAnswer();
      return member ? (this.#groups.get(group)?.name ?? null) : null;
    };
    return wait ? wait.then(answer) : answer();
  }

  /** Answers at once. It returns undefined, and asks the name service, if it has no answer that is new enough. */
  knownMembership(user: string, group: string): boolean | undefined {
    const gids = this.#gids.get(user);
    const found = this.#groups.get(group);
    if (gids === undefined || found === undefined) return undefined;
    return found !== null && gids.has(found.gid);
  }

  /** Returns a promise if it is worth waiting before `knownMembership`. It resolves within `limits.groupLookupMs`. */
  refresh(user: string, groups: readonly string[]): Promise<unknown> | undefined {
    if (groups.length === 0) return undefined;
    const waits = [this.#gids.refresh(user), ...groups.map((group) => this.#groups.refresh(group))];
    return waits.some((wait) => wait !== undefined) ? Promise.all(waits) : undefined;
  }

  #countLookup(user: string, change: 1 | -1): void {
    const count = (this.#lookups.get(user) ?? 0) + change;
    if (count > 0) this.#lookups.set(user, count);
    else this.#lookups.delete(user);
  }
}

export function noAnswer(): ChatError {
  return new ChatError(
    "unreachable",
    "This node's name service does not answer, so the daemon cannot tell which groups you are in. Try again later.",
  );
}
