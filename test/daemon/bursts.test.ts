import fc from "fast-check";
import { expect, test } from "vitest";
import { paramsJson } from "../../src/client/connection.js";
import { messageJson } from "../../src/daemon/api/message-json.js";
import { parseRequest } from "../../src/daemon/api/rpc.js";
import { methods } from "../../src/protocol/api/methods.js";
import { startCluster } from "../support/cluster.js";

test("a burst is stored as it was acknowledged, on both nodes, whatever breaks it up", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const client = await a.connect();
  const sends = Array.from({ length: 700 }, (_, at) =>
    client.send(at % 197 === 0 ? "#other" : "#ops", `${at} "\\\0\n👩‍🔬`, {
      level: at % 89 ? "info" : "warn",
    }),
  );
  const sent = await Promise.all(sends);
  await client.call("wait", { id: sent.at(-1).id });
  const withoutCursor = ({ cursor: _, ...message }) => message;
  expect((await a.call("history", { limit: 1000 })).messages).toEqual(sent);
  expect((await b.call("history", { limit: 1000 })).messages.map(withoutCursor)).toEqual(
    sent.map(withoutCursor),
  );
});

test("the quick JSON of a message is what JSON.stringify gives", () => {
  const awkward = fc.constantFrom(
    '"',
    "\\",
    "\n",
    "\0",
    "\x1f",
    "\x7f",
    "\ud800",
    "\udfff",
    "\u2028",
    "é",
    "👩‍🔬",
  );
  const text = fc.oneof(fc.string({ unit: awkward, maxLength: 2 }), fc.string());
  const few = fc.constantFrom("#ops", 'a"b');
  const more = fc.record({ order: fc.constant("0a"), via: fc.constant("far") }, { requiredKeys: [] });
  const property = fc.property(few, few, few, text, more, (time, from, to, text, more) => {
    const message = { id: "a-1", cursor: "b.1", time, from, to, text, level: "info", ...more } as const;
    expect(messageJson(message)).toBe(JSON.stringify(message));
  });
  fc.assert(property, { seed: 7471, numRuns: 500 });
});

test("the compiled schema of a send accepts and refuses what the declared one does", () => {
  const text = fc.oneof(fc.string({ maxLength: 3 }), fc.constantFrom("x".repeat(513), '"\\\n', null, 5));
  const more = fc.constantFrom({}, {}, { level: "warn" }, { level: "loud" }, { wait: [] }, { txet: "" });
  const property = fc.property(text, text, more, (to, text, more) => {
    const params = { to, text, ...more };
    const declared = methods.send.params.safeParse(params);
    expect(parseRequest(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "send", params }))).toEqual(
      declared.success
        ? { id: 1, method: "send", params: declared.data }
        : { id: 1, method: "send", error: expect.objectContaining({ code: "invalid" }) },
    );
  });
  fc.assert(property, { seed: 7471, numRuns: 2000 });
});

test("the quick way to write a send gives what JSON.stringify gives", () => {
  const unit = fc.constantFrom('"', "\\", "\n", "\0", "\ud800", "😀", "é", "a");
  const value = fc.oneof(fc.string({ unit, maxLength: 3 }), fc.constantFrom(undefined, null, 5));
  const more = fc.constantFrom({}, {}, { level: "warn" });
  const property = fc.property(value, value, more, (to, text, more) => {
    expect(paramsJson("send", { to, text, ...more })).toBe(JSON.stringify({ to, text, ...more }));
  });
  fc.assert(property, { seed: 7471, numRuns: 500 });
});
