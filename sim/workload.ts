import type { Draft, Outcome } from "../src/daemon/replication/draft.js";
import type { WaitCondition, WaitResult } from "../src/daemon/replication/waits.js";
import { originalKind } from "../src/protocol/model/entry.js";
import { formatMessageId } from "../src/protocol/model/ids.js";
import { type Checker, check, maxTextBytes, type TrackedMessage } from "./checker.js";
import type { SimCluster } from "./cluster.js";
import { SimDialler } from "./network.js";
import type { SimNode } from "./node.js";

export function draftOf(text: string, dest: string | null = null): Draft {
  const to = dest === null ? "#general" : `${dest}:`;
  return { kind: originalKind, user: "alice", to, level: "info", text, ref: null, extra: null, dest };
}

/** The simulated clients. They send messages, wait for them, and check the answers that they get. */
export class Workload {
  /** Whether a sender dials a node that is not its peer when it has a message for that node. */
  dialOnDemand = false;
  #textCount = 0;
  /** The sends that had a once-key, which `retry` repeats. */
  readonly #keyedSends: { node: SimNode; draft: Draft }[] = [];
  /** Each node's producer, which has one send at a time. It ends with a power cut, as a process on that node would. */
  readonly #producers = new Map<SimNode, { epoch: string; number: number; unanswered: Draft | null }>();
  readonly #firstIds = new Map<string, string>();

  constructor(
    private readonly cluster: SimCluster,
    private readonly checker: Checker,
  ) {}

  sendAtRandom(node: SimNode, onceKeyProbability = 0.15): void {
    const { random, nodes } = this.cluster;
    for (let left = random.chance(0.2) ? random.int(2, 20) : 1; left > 0; left--) {
      const padding = random.chance(0.1) ? 'é\n"'.repeat(random.logUniform(1, maxTextBytes / 5)) : "";
      const draft = draftOf(
        `text ${++this.#textCount}${padding}`,
        random.chance(0.2) ? random.pick(nodes).name : null,
      );
      // An imported message brings its own time, which can have any value.
      if (random.chance(0.02)) draft.time = random.pick([-1e12, 0, 1e12, 8e15]);
      if (random.chance(onceKeyProbability)) {
        draft.once = { key: `key ${this.#textCount}`, expires: Number.MAX_SAFE_INTEGER, lasting: false };
        this.#keyedSends.push({ node, draft });
      } else if (random.chance(Math.min(0.3, 2 * onceKeyProbability))) this.#produce(node, draft);
      this.send(node, draft, (message) => random.chance(0.1) && this.#waitAtRandom(node, message));
    }
  }

  /** Repeats a node's last few sends that had a once-key, as a script would if it got no answer. */
  retry(node: SimNode): void {
    for (const { draft } of this.#keyedSends.filter((send) => send.node === node).slice(-3))
      this.send(node, draft);
    const producer = this.#producers.get(node);
    if (producer?.unanswered && producer.epoch === node.epoch) this.send(node, producer.unanswered);
  }

  send(node: SimNode, draft: Draft, accepted?: (message: TrackedMessage) => void): void {
    node.process.handle(() =>
      node.replica.publish(draft, (outcome) => {
        const message = this.#accept(node, draft, outcome);
        if (message && outcome.state === "stored") accepted?.(message);
        if (draft.dest !== null) this.dial(node);
      }),
    );
  }

  wait(
    node: SimNode,
    message: TrackedMessage,
    condition: WaitCondition,
    timeoutMs: number,
    done?: (result: WaitResult) => void,
  ): void {
    const log = node.replica.catalog.logs.get(message.log.id);
    check(log, "durability", () => `${node.name} does not know the log that holds ${message.id}.`);
    const file = this.cluster.random.chance(0.2);
    node.replica.waits.add({ log, seq: message.seq, condition, file, timeoutMs }, (result) => {
      for (const other of this.cluster.nodes.filter(({ name }) => result.nodes.includes(name))) {
        check(
          message.durableOn.has(other),
          "waits",
          () => `${node.name} was told that ${other.name} has ${message.id} on disk, but it does not.`,
        );
      }
      const met =
        typeof condition === "number"
          ? result.nodes.length >= condition
          : condition.every((name) => name === node.name || result.nodes.includes(name));
      check(
        met === result.met,
        "waits",
        () => `A wait for ${condition} got the wrong result: ${JSON.stringify(result)}.`,
      );
      done?.(result);
    });
  }

  dial(node: SimNode): void {
    if (!this.dialOnDemand) return;
    const { cluster } = this;
    const awaited = node.replica.outbox.nodesWithQueuedMessages();
    for (const other of cluster.nodes.filter(({ name }) => awaited.includes(name))) {
      if (!cluster.diallerBetween(node, other)) cluster.diallers.push(new SimDialler(node, other, cluster));
    }
  }

  /** Makes the draft the next batch of the node's producer, unless that is still waiting for an answer. */
  #produce(node: SimNode, draft: Draft): void {
    const { epoch } = node;
    const known = this.#producers.get(node);
    const producer = known?.epoch === epoch ? known : { epoch, number: 0, unanswered: null };
    this.#producers.set(node, producer);
    if (producer.unanswered) return;
    producer.unanswered = draft;
    draft.more = Array.from({ length: this.cluster.random.int(0, 3) }, () => `text ${++this.#textCount}`);
    const number = ++producer.number;
    draft.once = {
      key: `producer ${node.name} ${epoch}`,
      expires: Number.MAX_SAFE_INTEGER,
      lasting: false,
      number,
    };
  }

  #waitAtRandom(node: SimNode, message: TrackedMessage): void {
    const { random, nodes } = this.cluster;
    const waitFor = random.pick([true as const, random.int(1, nodes.length - 1), [random.pick(nodes).name]]);
    this.wait(
      node,
      message,
      node.replica.waits.waitConditionOf(waitFor, message.log.dest),
      random.logUniform(100, 60_000),
    );
  }

  #accept(node: SimNode, draft: Draft, outcome: Outcome): TrackedMessage | null {
    if (outcome.state === "failed") {
      this.checker.onCommitFailed(outcome.error);
      return null;
    }
    const producer = this.#producers.get(node);
    const isAwaited = producer?.unanswered === draft;
    if (outcome.state === "out of turn") {
      check(!isAwaited, "durability", () => `${node.name} has lost track of its producer.`);
      return null;
    }
    if (isAwaited) producer.unanswered = null;
    const id = outcome.state === "stored" ? formatMessageId(outcome.log.id, outcome.seq) : outcome.id;
    const message = this.checker.messages.get(id);
    check(
      message?.entry.text === draft.text,
      "integrity",
      () => `${node.name} answered a send with ${id}, which is the id of a different message.`,
    );
    check(
      message.durableOn.has(node),
      "durability",
      () => `${node.name} accepted ${id} before it was on disk.`,
    );
    if (draft.once) {
      const key = `${node.diskGeneration} ${draft.once.key} ${draft.once.number}`;
      const first = this.#firstIds.get(key) ?? id;
      check(
        first === id,
        "duplicates",
        () => `The once-key "${draft.once?.key}" gave ${first} at first, and then ${id}.`,
      );
      this.#firstIds.set(key, id);
    }
    for (const [at, text] of [draft.text, ...(draft.more ?? [])].entries()) {
      const stored = this.checker.messageAt(message.log.id, message.seq + at);
      check(stored.entry.text === text, "integrity", () => `${stored.id} is not the next text of its batch.`);
      stored.accepted = true;
    }
    return message;
  }
}
