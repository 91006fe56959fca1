import type { Draft, Outcome } from "../src/daemon/replication/committer.js";
import type { WaitCondition, WaitResult } from "../src/daemon/replication/waits.js";
import { originalKind } from "../src/protocol/model/entry.js";
import { formatMessageId } from "../src/protocol/model/ids.js";
import { Cable } from "./cable.js";
import type { SimNode } from "./node.js";
import { type Fate, largestTextBytes, promise, type Witness } from "./witness.js";
import type { World } from "./world.js";

export function draftOf(text: string, dest: string | null = null): Draft {
  const to = dest === null ? "#general" : `${dest}:`;
  return { kind: originalKind, user: "alice", to, level: "info", text, ref: null, extra: null, dest };
}

/** The people and scripts of a run, who check what they are told. */
export class Users {
  /** Whether a message for a node that is no peer gets a link of its own. */
  dialsOnDemand = false;
  #texts = 0;
  /** Sends with a once-key, which scripts repeat. */
  readonly #keyed: { node: SimNode; draft: Draft }[] = [];
  readonly #firstIds = new Map<string, string>();

  constructor(
    private readonly world: World,
    private readonly witness: Witness,
  ) {}

  chat(node: SimNode, keyedShare = 0.15): void {
    const { random, nodes } = this.world;
    for (let left = random.chance(0.2) ? random.int(2, 20) : 1; left > 0; left--) {
      const padding = random.chance(0.1) ? 'é\n"'.repeat(random.scale(1, largestTextBytes / 5)) : "";
      const draft = draftOf(
        `text ${++this.#texts}${padding}`,
        random.chance(0.2) ? random.pick(nodes).name : null,
      );
      // An import brings its own time, which may be any.
      if (random.chance(0.02)) draft.time = random.pick([-1e12, 0, 1e12, 8e15]);
      if (random.chance(keyedShare)) {
        draft.once = { key: `key ${this.#texts}`, expires: Number.MAX_SAFE_INTEGER, lasting: false };
        this.#keyed.push({ node, draft });
      }
      this.send(node, draft, (fate) => random.chance(0.1) && this.#waitSomehow(node, fate));
    }
  }

  /** Repeats a node's latest once-keyed sends, as a script does that saw no answer. */
  retry(node: SimNode): void {
    for (const { draft } of this.#keyed.filter((keyed) => keyed.node === node).slice(-3))
      this.send(node, draft);
  }

  send(node: SimNode, draft: Draft, accepted?: (fate: Fate) => void): void {
    node.process.handle(() =>
      node.replica.publish(draft, (outcome) => {
        const fate = this.#accept(node, draft, outcome);
        if (fate && outcome.state === "stored") accepted?.(fate);
        if (draft.dest !== null) this.dial(node);
      }),
    );
  }

  wait(
    node: SimNode,
    fate: Fate,
    condition: WaitCondition,
    timeoutMs: number,
    done?: (result: WaitResult) => void,
  ): void {
    const log = node.replica.catalog.logs.get(fate.log.id);
    promise(log, "durable", () => `${node.name} does not know the log of ${fate.id}`);
    const file = this.world.random.chance(0.2);
    node.replica.waits.add({ log, seq: fate.seq, condition, file, timeoutMs }, (result) => {
      for (const other of this.world.nodes.filter(({ name }) => result.nodes.includes(name))) {
        promise(
          fate.durableOn.has(other),
          "waits",
          () => `${node.name} is told that ${other.name} has ${fate.id} on disk`,
        );
      }
      const met =
        typeof condition === "number"
          ? result.nodes.length >= condition
          : condition.every((name) => name === node.name || result.nodes.includes(name));
      promise(met === result.met, "waits", () => `${JSON.stringify(result)} answers a wait for ${condition}`);
      done?.(result);
    });
  }

  dial(node: SimNode): void {
    if (!this.dialsOnDemand) return;
    const { world } = this;
    const awaited = node.replica.outbox.nodesWithQueuedMessages();
    for (const other of world.nodes.filter(({ name }) => awaited.includes(name))) {
      if (!world.cableBetween(node, other)) world.cables.push(new Cable(node, other, world));
    }
  }

  #waitSomehow(node: SimNode, fate: Fate): void {
    const { random, nodes } = this.world;
    const waitFor = random.pick([true as const, random.int(1, nodes.length - 1), [random.pick(nodes).name]]);
    this.wait(
      node,
      fate,
      node.replica.waits.waitConditionOf(waitFor, fate.log.dest),
      random.scale(100, 60_000),
    );
  }

  #accept(node: SimNode, draft: Draft, outcome: Outcome): Fate | null {
    if (outcome.state === "failed") {
      this.witness.onCommitFailed(outcome.error);
      return null;
    }
    const id = outcome.state === "stored" ? formatMessageId(outcome.log.id, outcome.seq) : outcome.id;
    const fate = this.witness.fates.get(id);
    promise(
      fate?.entry.text === draft.text,
      "whole",
      () => `${node.name} answers a send with another's id, ${id}`,
    );
    promise(fate.durableOn.has(node), "durable", () => `${node.name} accepts ${id} before it is on disk`);
    if (draft.once) {
      const key = `${node.era} ${draft.once.key}`;
      const first = this.#firstIds.get(key) ?? id;
      promise(first === id, "once", () => `${draft.once?.key} gives ${first}, and then ${id}`);
      this.#firstIds.set(key, id);
    }
    fate.accepted = true;
    return fate;
  }
}
