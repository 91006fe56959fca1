import { expect, test } from "vitest";
import type { Message } from "../../src/protocol/model/message.js";
import { Random } from "../../src/random.js";
import { startCluster, type TestNode, until } from "../support/cluster.js";
import { expectSameLines } from "../support/same-lines.js";

const seed = Number(process.env.RDMA_CHAT_SEED ?? 1);
const rounds = 25;
const killsPerRound = 2;
const messagesPerNodeAndRound = 800;

/** A script that sends numbered messages, and keeps what it was told. */
class Sender {
  /** Texts by message id, in the order of the answers. */
  readonly accepted = new Map<string, string>();
  unanswered = 0;
  #numbers = 0;

  constructor(
    readonly node: TestNode,
    /** With once-keys it repeats what got no answer. Without, it cannot know, and moves on. */
    readonly keyed: boolean,
    private readonly random: Random,
  ) {}

  async send(count: number, onAccepted: () => void): Promise<void> {
    const goal = this.accepted.size + count;
    let again: string[] = [];
    while (this.accepted.size < goal) {
      const length = Math.min(this.random.int(1, 200), goal - this.accepted.size);
      const texts =
        again.length > 0 ? again : Array.from({ length }, () => `${this.node.name} ${++this.#numbers}`);
      const lost = await this.#burst(texts, onAccepted);
      this.unanswered += lost.length;
      again = this.keyed ? lost : [];
      if (lost.length > 0) await until(() => this.node.call("status", {}), `${this.node.name} to be back`);
    }
  }

  /** Gives the texts that got no answer. */
  async #burst(texts: string[], onAccepted: () => void): Promise<string[]> {
    const sends = texts.map((text) =>
      this.node.call("send", { to: "#ops", text, once: this.keyed ? text : undefined }).then(
        (message) => {
          onAccepted();
          return message;
        },
        (error) => (error.code === "no_daemon" ? null : Promise.reject(error)),
      ),
    );
    const answers = await Promise.all(sends);
    for (const [index, answer] of answers.entries()) if (answer) this.accepted.set(answer.id, texts[index]);
    return texts.filter((_, index) => !answers[index]);
  }

  /** Each accepted message is there, once and in order. Without a key, unanswered ones may be among them. */
  check(messages: Message[], where: string): void {
    const own = messages.filter(({ text }) => text.startsWith(`${this.node.name} `));
    expect(new Set(own.map(({ text }) => text)).size, `${where}: different texts`).toBe(own.length);
    expectSameLines(
      own.filter(({ id }) => this.keyed || this.accepted.has(id)).map(({ id, text }) => `${id} ${text}`),
      [...this.accepted].map(([id, text]) => `${id} ${text}`),
      `${where}, from ${this.node.name}`,
    );
  }
}

/** Gathers what a reader sees who follows the room through every restart. */
async function follow(node: TestNode): Promise<Message[]> {
  const subscription = await (await node.connect()).subscribe({ to: "#ops" });
  const seen: Message[] = [];
  void (async () => {
    for await (const message of subscription) seen.push(message);
  })();
  return seen;
}

test(`five daemons keep 100,000 messages through 50 kill -9s (seed ${seed})`, {
  timeout: 900_000,
}, async () => {
  const { nodes } = await startCluster(5);
  const random = new Random(seed);
  const senders = nodes.map(
    (node, index) => new Sender(node, index % 2 === 1, new Random(random.int(0, 1e9))),
  );
  const followed = await follow(nodes[0]);

  for (let round = 0; round < rounds; round++) {
    // Each victim dies at a chosen answer to its own sender, with the rest of that burst under way.
    const deaths = new Map<TestNode, number>();
    while (deaths.size < killsPerRound)
      deaths.set(random.pick(nodes), random.int(1, messagesPerNodeAndRound));
    const restarts: Promise<unknown>[] = [];
    await Promise.all(
      senders.map((sender) => {
        const { node } = sender;
        let answers = 0;
        return sender.send(messagesPerNodeAndRound, () => {
          if (++answers === deaths.get(node)) restarts.push(node.kill().then(() => node.start()));
        });
      }),
    );
    expect(await Promise.all(restarts)).toHaveLength(killsPerRound);
  }
  expect(senders.reduce((sum, { accepted }) => sum + accepted.size, 0)).toBe(100_000);
  for (const { unanswered } of senders) expect(unanswered, "sends that a kill cut off").toBeGreaterThan(0);

  const everyone = nodes.map(({ name }) => name);
  await Promise.all(
    nodes.map((node) => node.call("send", { to: "#ops", text: "done", wait: everyone, timeoutMs: 300_000 })),
  );
  const lineOf = ({ id, time, from, text }: Message) => `${id} ${time} ${from} ${text}`;
  const history = await nodes[0].history("#ops");
  for (const sender of senders) sender.check(history, "history");
  for (const node of nodes.slice(1)) {
    expectSameLines((await node.history("#ops")).map(lineOf), history.map(lineOf), `${node.name}'s history`);
  }
  await until(() => followed.length >= history.length, "the reader to catch up");
  expect(followed).toHaveLength(history.length);
  for (const sender of senders) sender.check(followed, "as followed");
});
