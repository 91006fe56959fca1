import type { Answers, Cluster } from "../../fabric/sweep/coordinator.js";
import { limits } from "../../limits.js";
import type { AbsentNode } from "../../protocol/model/fabric.js";
import {
  type FabricRequest,
  fabricAnswerSchemas,
  type RequestName,
  type RequestOf,
} from "../../protocol/wire/fabric.js";
import type { Body } from "../../protocol/wire/frames.js";
import { formatDuration } from "../../text/units.js";
import type { Cancel, Clock } from "../replication/environment.js";
import type { Path, Relay } from "../replication/relay.js";

export interface CallerServices {
  node: string;
  relay: Pick<Relay, "listen" | "send" | "flood">;
  clock: Clock;
  newId(): string;
  /** The nodes that have a link to this one, and whether each can answer. Release 0.1.0 cannot. */
  links(): ReadonlyMap<string, boolean>;
  /** Carries out a request that this node makes of itself. */
  answer(request: FabricRequest, from: string): Promise<unknown>;
}

interface Call {
  requests: ReadonlyMap<string, FabricRequest>;
  /** The nodes that have not answered, and for how many ticks each has shown no sign of life. */
  waiting: Map<string, number>;
  settle(node: string, outcome: { answer: unknown } | Omit<AbsentNode, "node">): void;
}

/** Time is counted in ticks, so that a pause of this process is not blamed on the others. */
const tickMs = 1000;
const silentTicks = limits.fabricSilenceMs / tickMs;
/** No request takes a working node this long. */
const maxTicks = 120;
/** A node with this few links is probably a leaf, which reaches everyone through its hubs. */
const maxGuesses = 4;

const old = { status: "old", reason: "Release 0.1.0 cannot answer, so upgrade rdma-chatd there." } as const;
const silent = {
  status: "silent",
  reason: `The daemon is stopped or cut off, or took over ${formatDuration(limits.fabricSilenceMs)}.`,
} as const;

/** Asks other nodes over the chat links, through any hubs, and repeats each request until it is answered. */
export class Caller implements Cluster {
  readonly #calls = new Map<string, Call>();
  /** The way by which each node last answered. */
  readonly #routes = new Map<string, Path>();

  constructor(private readonly services: CallerServices) {
    services.relay.listen((body, returnPath) => this.#onBody(body, returnPath));
  }

  ask<N extends RequestName>(requests: Map<string, RequestOf<N>>): Promise<Answers<N>> {
    const { node: self, clock } = this.services;
    const result: Answers<N> = { answers: new Map(), absent: [] };
    if (requests.size === 0) return Promise.resolve(result);
    return new Promise((resolve) => {
      const id = this.services.newId();
      let cancelTick: Cancel;
      const call: Call = {
        requests,
        waiting: new Map([...requests.keys()].map((node) => [node, 0])),
        settle: (node, outcome) => {
          const request = call.requests.get(node);
          if (!request || !call.waiting.delete(node)) return;
          const parsed =
            "answer" in outcome && fabricAnswerSchemas[request.do].safeParse(outcome.answer).data;
          if (parsed) (result.answers as Map<string, unknown>).set(node, parsed);
          else if ("status" in outcome) result.absent.push({ node, ...outcome });
          else result.absent.push({ node, status: "error", reason: "Its answer could not be understood." });
          if (call.waiting.size > 0) return;
          cancelTick();
          this.#calls.delete(id);
          resolve(result);
        },
      };
      const tick = (ticks: number) => {
        cancelTick = clock.after(tickMs, () => {
          for (const [node, quiet] of call.waiting) {
            if (ticks >= maxTicks || quiet + 1 >= silentTicks) call.settle(node, silent);
            else call.waiting.set(node, node === self ? 0 : quiet + 1);
          }
          if (call.waiting.size > 0) tick(ticks + 1);
        });
        this.#send(id, call);
      };
      this.#calls.set(id, call);
      tick(0);
      const own = requests.get(self);
      if (!own) return;
      this.services.answer(own, self).then(
        (answer) => call.settle(self, { answer }),
        (error: Error) => call.settle(self, { status: "error", reason: error.message }),
      );
    });
  }

  #send(id: string, call: Call): void {
    const { node: self, relay } = this.services;
    const links = this.services.links();
    const lost = new Map<FabricRequest, string[]>();
    for (const [node, quietTicks] of call.waiting) {
      const request = call.requests.get(node);
      if (node === self || !request) continue;
      if (links.get(node) === false) {
        call.settle(node, old);
        continue;
      }
      const known = links.has(node) ? [self, node] : this.#routes.get(node);
      const hubs = links.size <= maxGuesses ? [...links.keys()] : [];
      const paths = known ? [known] : hubs.map((hub) => [self, hub, node]);
      const sent = paths.filter((path) => relay.send(path, { t: "fabric?", id, request })).length > 0;
      // A flood crosses every link, so it is only for a node that the other ways have not reached.
      const floods = sent ? quietTicks === (known ? 2 : 1) || quietTicks === 3 : quietTicks % 2 === 0;
      if (floods && !links.has(node) && !lost.get(request)?.push(node)) lost.set(request, [node]);
    }
    for (const [request, nodes] of lost) relay.flood({ t: "fabric?", id, nodes, request });
  }

  #onBody(body: Body, returnPath: Path): void {
    if (body.t !== "fabric" && body.t !== "fabric-wait" && body.t !== "fabric-old") return;
    const call = this.#calls.get(body.id);
    const node = returnPath.at(-1) ?? "";
    if (!call) return;
    if (body.t === "fabric-old") {
      for (const name of body.nodes) call.settle(name, old);
      return;
    }
    if (!call.waiting.has(node)) return;
    if (this.#routes.size >= limits.nodes) this.#routes.clear();
    this.#routes.set(node, returnPath);
    if (body.t === "fabric-wait") call.waiting.set(node, 0);
    else if (body.error === undefined) call.settle(node, { answer: body.answer });
    else call.settle(node, { status: "error", reason: body.error });
  }
}
