import { ChatError, codeOf } from "../../../errors.js";

const advice = "Stop the daemon, run `rdma-chatd --repair` with the same settings, and start it again.";

export function isDamage(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB|IOERR_(READ|SHORT_READ|CORRUPTFS|DATA))/.test(codeOf(error) ?? "");
}

/** The error for a row that SQLite can read, but that makes no sense. */
export function damagedRow(): Error {
  return Object.assign(new Error("A stored row is malformed."), { code: "SQLITE_CORRUPT" });
}

/** Remembers that part of the database cannot be read, so that the daemon can say so and serve the rest. */
export class Damage {
  #problem: string | null = null;

  constructor(
    private readonly path: string,
    private readonly onFound: (problem: string) => void,
  ) {}

  /** What is wrong and what to do, or null if no damage has been found. */
  get problem(): string | null {
    return this.#problem;
  }

  /** Returns whether the error comes from damage, and if so records it. */
  note(error: unknown): boolean {
    if (!isDamage(error)) return false;
    if (this.#problem === null) {
      this.#problem = `The store ${this.path} is damaged, so some messages may be missing here. ${advice}`;
      this.onFound(this.#problem);
    }
    return true;
  }

  /** Returns the error that a user should see in place of this one. */
  explain(error: unknown): unknown {
    if (!this.note(error)) return error;
    return new ChatError("storage", `This needs a part of the node's store that is damaged. ${advice}`);
  }

  /** Returns what `read` returns, or what `otherwise` returns if `read` meets damage. */
  attempt<T>(read: () => T, otherwise: () => T): T {
    try {
      return read();
    } catch (error) {
      if (!this.note(error)) throw error;
      return otherwise();
    }
  }
}
