import { belongsTo, canRead, type Reader } from "../../protocol/model/visibility.js";
import type { Thread } from "../store/projections/audiences.js";

/** What one user may see, narrowed to some targets. Every read goes through one. */
export class View {
  readonly #verdicts = new WeakMap<Thread, boolean>();

  constructor(
    readonly reader: Reader,
    private readonly targets: readonly string[] = [],
  ) {}

  takes(thread: Thread): boolean {
    let verdict = this.#verdicts.get(thread);
    if (verdict === undefined) {
      verdict = this.#decide(thread);
      this.#verdicts.set(thread, verdict);
    }
    return verdict;
  }

  #decide(thread: Thread): boolean {
    const { reader, targets } = this;
    try {
      if (!canRead(thread, reader)) return false;
      return targets.length === 0 || targets.some((target) => belongsTo(thread, target, reader));
    } catch {
      // A form of target from a later release: nobody here is known to be in its audience.
      return false;
    }
  }
}
