import { belongsTo, canRead, conversationOf, type Reader } from "../../protocol/model/visibility.js";
import type { Audience } from "../store/log/audiences.js";

/** Decides which audiences one reader may see, optionally narrowed to some targets. Every read goes through one. */
export class AudienceFilter {
  readonly #decisions = new WeakMap<Audience, boolean>();

  constructor(
    readonly reader: Reader,
    private readonly targets: readonly string[] = [],
    /** Whether a target stands only for the conversation of that name. */
    private readonly exact = false,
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
    if (!canRead(audience, reader)) return false;
    if (targets.length === 0) return true;
    if (this.exact) return targets.includes(conversationOf(audience, reader));
    return targets.some((target) => belongsTo(audience, target, reader));
  }
}
