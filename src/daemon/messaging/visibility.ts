import { belongsTo, canRead, type Reader } from "../../protocol/model/visibility.js";
import type { Audience } from "../store/log/audiences.js";

/** Decides which audiences one reader may see, optionally narrowed to some targets. Every read goes through one. */
export class AudienceFilter {
  readonly #decisions = new WeakMap<Audience, boolean>();

  constructor(
    readonly reader: Reader,
    private readonly targets: readonly string[] = [],
  ) {}

  includes(audience: Audience): boolean {
    let included = this.#decisions.get(audience);
    if (included === undefined) {
      included = this.#decide(audience);
      this.#decisions.set(audience, included);
    }
    return included;
  }

  #decide(audience: Audience): boolean {
    const { reader, targets } = this;
    try {
      if (!canRead(audience, reader)) return false;
      return targets.length === 0 || targets.some((target) => belongsTo(audience, target, reader));
    } catch {
      // The target has a form from a later release, so nobody here is known to be in its audience.
      return false;
    }
  }
}
