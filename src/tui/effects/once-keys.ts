import { createHash, randomUUID } from "node:crypto";

/**
 * Gives each send its once-key. A send that failed may have been stored all the same, so its key is kept until
 * the same thing is sent again, however much else is sent first. A key works on one node only, so `what` names the node.
 */
export class OnceKeys {
  /** The same words can fail more than once, so each digest has a list. */
  readonly #unconfirmed = new Map<string, string[]>();

  async use<T>(what: unknown[], send: (once: string) => Promise<T>): Promise<T> {
    const digest = createHash("sha256").update(JSON.stringify(what)).digest("base64");
    const [once = randomUUID(), ...others] = this.#unconfirmed.get(digest) ?? [];
    if (others.length > 0) this.#unconfirmed.set(digest, others);
    else this.#unconfirmed.delete(digest);
    try {
      return await send(once);
    } catch (error) {
      this.#unconfirmed.set(digest, [...(this.#unconfirmed.get(digest) ?? []), once]);
      throw error;
    }
  }
}
