import fc from "fast-check";
import { expect, test } from "vitest";
import { SendBatcher } from "../../src/client/send-batcher.js";
import { codeOf, numbered } from "../daemon/probes.js";
import { startNode } from "../support/cluster.js";

/** A batcher on a real connection, and the requests that it has made. */
async function batcherOn(node) {
  const client = await node.connect();
  const requests = [];
  const call = (method, params) => {
    requests.push(params);
    return client.call(method, params);
  };
  return { batcher: new SendBatcher({ call }), requests };
}

test("a burst takes few requests, and each send gets the message that was stored", async () => {
  const node = await startNode();
  const { batcher, requests } = await batcherOn(node);
  const texts = [...numbered("line", 999), "lone \ud800"];
  const answers = await Promise.all(texts.map((text) => batcher.send({ to: "#ops", text })));
  expect(answers).toEqual(await node.history());
  expect(answers).toHaveLength(texts.length);
  expect(requests.length).toBeLessThan(20);
});

test("batched sends give what single ones would, whatever is refused or repeated among them", async () => {
  const node = await startNode();
  let run = 0;
  const burst = fc.record({
    count: fc.integer({ min: 1, max: 150 }),
    kind: fc.constantFrom("plain", "plain", "keyed", "keyed", "repeated", "empty", "call"),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(burst, { minLength: 1, maxLength: 6 }), async (bursts) => {
      const to = `#room${++run}`;
      const { batcher } = await batcherOn(node);
      const firstTexts = new Map();
      const [stored, expected, answers] = [[], [], []];
      for (const { count, kind } of bursts) {
        for (let at = 0; at < (kind === "empty" || kind === "call" ? 1 : count); at++) {
          const text = kind === "empty" ? "" : `text ${answers.length}`;
          const once = { keyed: `key ${answers.length}`, repeated: `key ${(at * 7) % 40}` }[kind];
          const params = once ? { to, text, once } : { to, text };
          const sent = kind === "call" ? batcher.call("send", params) : batcher.send(params);
          answers.push(
            sent.then(
              ({ text }) => text,
              ({ code }) => code,
            ),
          );
          expected.push(text === "" ? "invalid" : (firstTexts.get(once) ?? text));
          if (text === "" || firstTexts.has(once)) continue;
          stored.push(text);
          if (once) firstTexts.set(once, text);
        }
      }
      expect(await Promise.all(answers)).toEqual(expected);
      expect(await node.texts(to)).toEqual(stored);
    }),
    { seed: 19, numRuns: 40 },
  );
});

test("a rate limit cuts batches short, and their rest keeps its order", async () => {
  const node = await startNode({ args: ["--rate-limit", "300/s"] });
  const client = await node.connect();
  const texts = numbered("line", 500);
  const answers = await Promise.all(texts.map((text) => client.send("#ops", text)));
  expect(answers.some(({ warning }) => warning)).toBe(true);
  expect(await node.texts()).toEqual(texts);
});

const badBatches = [
  [{ more: [""] }, "invalid"],
  [{ more: Array(1000).fill("x") }, "invalid"],
  [{ more: ["b"], wait: true }, "invalid"],
  [{ more: ["b"], once: "a" }, "invalid"],
  [{ more: ["b"], moreOnce: ["b"] }, "invalid"],
  [{ more: ["b"], offset: 1 }, "invalid"],
  [{ more: ["x".repeat(1024 * 1024 + 1)] }, "too_large"],
];

test("a bad batch is refused whole", async () => {
  const node = await startNode();
  const codes = badBatches.map(([params]) => codeOf(node.call("send", { to: "#ops", text: "a", ...params })));
  expect(await Promise.all(codes)).toEqual(badBatches.map(([, code]) => code));
  expect(await node.texts()).toEqual([]);
});
