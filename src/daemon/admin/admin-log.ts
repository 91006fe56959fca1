import { randomInt } from "node:crypto";
import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { type AdminAction, adminActionSchema } from "../../protocol/api/admin-results.js";
import { parseValue } from "../shared-state/record-value.js";
import type { SharedMap } from "../shared-state/shared-map.js";

const space = "admin-log";

export type ActionName = "delete" | "block" | "unblock" | "usage" | "forget" | "backup" | "revoke" | "sweep";

/** The line of an action that has begun. */
export interface LogLine {
  /** Adds the number of messages that the action erased. */
  setCount(count: number): Promise<void>;
}

const byTime = (one: AdminAction, other: AdminAction) => Date.parse(one.time) - Date.parse(other.time);

/**
 * Who administered what. Each node has a fixed number of keys in the shared map, and reuses the oldest when they are
 * all taken. So the log reaches every node, outlives retention, and needs no removals.
 */
export class AdminLog {
  #lastTime = 0;
  #last: { key: string; line: AdminAction } | undefined;

  constructor(
    private readonly node: string,
    private readonly sharedMap: SharedMap,
    private readonly logger: Logger,
  ) {}

  /**
   * `subject` must hold no message text. It never rejects, because an administrator has to be able to work on a full
   * disk. The daemon's own log gets the line in any case.
   */
  async record(user: string, action: ActionName, subject = ""): Promise<LogLine> {
    // No two of a node's lines share a time, so that they sort in the order in which they happened.
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    const line: AdminAction = {
      time: new Date(this.#lastTime).toISOString(),
      user,
      node: this.node,
      action,
      subject:
        subject.length > limits.adminSubjectLength
          ? `${subject.slice(0, limits.adminSubjectLength - 1)}…`
          : subject,
    };
    // A monitor that calls `usage` all day must not push everything else out of the log.
    const last = this.#last;
    const repeats = action === "usage" && last?.line.action === action && last.line.user === user;
    const key = repeats ? last.key : this.#nextKey();
    this.#last = { key, line };
    await this.#write(key, line);
    return { setCount: (count) => this.#write(key, { ...line, count }) };
  }

  /** Returns the newest lines of all nodes, oldest first. */
  newest(limit: number): { actions: AdminAction[]; more: boolean } {
    const all = this.sharedMap.all(space).flatMap((record) => parseValue(adminActionSchema, record) ?? []);
    return { actions: all.sort(byTime).slice(-limit), more: all.length > limit };
  }

  /** A free key is picked at random, so that a wiped node is unlikely to overwrite a line that it has yet to get back. */
  #nextKey(): string {
    const keys = Array.from({ length: limits.adminLogLines }, (_, slot) => `${this.node} ${slot}`);
    const free = keys.filter((key) => !this.sharedMap.get(space, key));
    if (free.length > 0) return free[randomInt(free.length)] as string;
    const timeOf = (key: string) => parseValue(adminActionSchema, this.sharedMap.get(space, key))?.time ?? "";
    return keys.map((key) => ({ key, time: timeOf(key) })).reduce((a, b) => (b.time < a.time ? b : a)).key;
  }

  async #write(key: string, line: AdminAction): Promise<void> {
    const { user, action, subject, count } = line;
    this.logger.info({ event: "admin", user, action, subject, count }, "An administrator acted");
    const value = JSON.stringify(line);
    try {
      await this.sharedMap.set({ space, key, owner: `:${this.node}`, value, expires: null, final: false });
    } catch (error) {
      this.logger.warn(
        { event: "admin-log-failed" },
        `The admin log could not be saved: ${messageOf(error)}`,
      );
    }
  }
}
