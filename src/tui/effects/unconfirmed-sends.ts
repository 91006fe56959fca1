import { createHash } from "node:crypto";
import type { Client, Message, Params } from "../../client/index.js";
import { Retrier, type Ticket } from "../../client/retrier.js";

/**
 * A send that failed may have been stored all the same, so its ticket is kept until the same thing is sent again,
 * however much else is sent first. A ticket works on one node only, so `what` names the node.
 */
export class UnconfirmedSends {
  readonly #retrier: Retrier;
  /** The same words can fail more than once, so each digest has a list. */
  readonly #tickets = new Map<string, Ticket[]>();

  constructor(client: Client) {
    this.#retrier = new Retrier(client);
    // Asking now spares the first message a round trip. If it fails, that message asks again.
    this.#retrier.hasProducers().catch(() => {});
  }

  async send(what: unknown[], params: Params<"send">): Promise<Message> {
    const digest = () => createHash("sha256").update(JSON.stringify(what)).digest("base64");
    const ticket = (this.#tickets.size > 0 && this.#take(digest())) || {};
    try {
      return await this.#retrier.send(params, ticket);
    } catch (error) {
      if (ticket.key) this.#tickets.set(digest(), [...(this.#tickets.get(digest()) ?? []), ticket]);
      throw error;
    }
  }

  #take(digest: string): Ticket | undefined {
    const [ticket, ...others] = this.#tickets.get(digest) ?? [];
    if (others.length > 0) this.#tickets.set(digest, others);
    else this.#tickets.delete(digest);
    return ticket;
  }
}
