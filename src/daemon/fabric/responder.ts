import { messageOf } from "../../errors.js";
import { fabricRequestSchema } from "../../protocol/wire/fabric.js";
import type { Body, BodyOf } from "../../protocol/wire/frames.js";
import type { Path } from "../replication/relay.js";
import type { CallerServices } from "./caller.js";

const maxRemembered = 256;

/** Answers other nodes' requests. A request that is repeated is carried out only once. */
export class Responder {
  /** `answer` is undefined while the work goes on. */
  readonly #recent = new Map<string, { returnPath: Path; answer?: Body }>();

  constructor(private readonly services: Pick<CallerServices, "node" | "relay" | "links" | "answer">) {
    services.relay.listen((body, returnPath) => {
      if (body.t === "fabric?") void this.#onRequest(body, returnPath);
    });
  }

  async #onRequest({ id, nodes, request }: BodyOf<"fabric?">, returnPath: Path): Promise<void> {
    const { node, relay } = this.services;
    if (nodes) {
      // Release 0.1.0 ignores the request, so its neighbours say why it is silent.
      const links = this.services.links();
      const old = nodes.filter((name) => links.get(name) === false);
      if (old.length > 0) relay.send(returnPath, { t: "fabric-old", id, nodes: old });
      if (!nodes.includes(node)) return;
    }
    const from = returnPath.at(-1) ?? "";
    const key = `${from} ${id}`;
    const known = this.#recent.get(key);
    if (known) {
      known.returnPath = returnPath;
      relay.send(returnPath, known.answer ?? { t: "fabric-wait", id });
      return;
    }
    const entry: { returnPath: Path; answer?: Body } = { returnPath };
    this.#recent.set(key, entry);
    if (this.#recent.size > maxRemembered) this.#recent.delete(this.#recent.keys().next().value as string);
    try {
      const { data } = fabricRequestSchema.safeParse(request);
      if (!data) throw new Error("It runs a release that does not know this request.");
      entry.answer = { t: "fabric", id, answer: await this.services.answer(data, from) };
    } catch (error) {
      entry.answer = { t: "fabric", id, error: messageOf(error).slice(0, 1000) };
    }
    relay.send(entry.returnPath, entry.answer);
  }
}
