import { setTimeout as sleep } from "node:timers/promises";
import { isUserName } from "../../protocol/model/names.js";
import { userId, userName } from "../system/host.js";
import { Scheduler, TaskQueue } from "./scheduler.js";
import type { UserShare } from "./session.js";
import { UserBudget } from "./user-budget.js";

export interface User extends UserShare {
  clients: number;
}

/** Look-ups are cached, because a directory service is slow or down at times, and a job may start thousands of clients. */
const cacheMs = 60_000;

const renewalWaitMs = 500;

/** If a look-up fails or hangs, the answer before it is used. */
function cached<Key, Value>(lookUp: (key: Key) => Promise<Value>): (key: Key) => Promise<Value> {
  const answers = new Map<Key, { value: Promise<Value>; at: number }>();
  return (key) => {
    const known = answers.get(key);
    if (known && performance.now() - known.at < cacheMs) return known.value;
    const lookup = lookUp(key).catch((error) => {
      if (known) return known.value;
      answers.delete(key);
      throw error;
    });
    const value = known
      ? Promise.race([lookup, sleep(renewalWaitMs, null, { ref: false }).then(() => known.value)])
      : lookup;
    answers.set(key, { value, at: performance.now() });
    return value;
  };
}

/** Gives each user one share of the daemon, whether they come through the socket or with a token. */
export class UserShares {
  readonly scheduler = new Scheduler();
  readonly #users = new Map<number | string, User>();
  readonly #uidOf = cached((name: string) => userId(name));

  /** A user who has no usable login name is known by their uid. */
  readonly nameOf = cached(async (uid: number) => {
    const found = await userName(uid);
    return found !== null && isUserName(found) ? found : String(uid);
  });

  ofUid(uid: number): User {
    return this.#of(uid);
  }

  /** A token's user need not have a login on this node. */
  async ofName(name: string): Promise<User> {
    const uid = await this.#uidOf(name).catch(() => null);
    return this.#of(uid ?? (/^\d+$/.test(name) ? Number(name) : name));
  }

  #of(key: number | string): User {
    const user = this.#users.get(key) ?? {
      tasks: new TaskQueue(this.scheduler),
      budget: new UserBudget(),
      clients: 0,
      lingering: 0,
    };
    this.#users.set(key, user);
    return user;
  }
}
