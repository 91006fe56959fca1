import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { Attention } from "../../src/protocol/model/attention.js";
import { codeOf, numbered, sendAll } from "../daemon/probes.js";
import { SearchFixture } from "../search/fixture.js";
import { startCluster, until } from "../support/cluster.js";
import { mentionsOf, readAll, roomOf, untilRoom, untilStored } from "./support.js";

test.each([
  ["NCCL", ["nccl timed out", "NCCL_ERROR", "(nccl)", "节点nccl了"], ["ncclx", "xnccl"]],
  ["gpu07", ["gpu07.cluster", "GPU07-ib0", "gpu07/mlx5_0"], ["gpu070"]],
  ["rack 4", ["Rack 4 is hot"], ["rack 42", "rack  4"]],
  ["c++", ["in c++20"], ["in c", "abc++"]],
  ["a.*", ["a.*"], ["abc"]],
  ["überhitzt", ["ÜBERHITZT!"], ["uberhitzt"]],
  ["过热", ["节点过热了"], ["过"]],
])("the highlight word %j", (word, hits, misses) => {
  const attention = new Attention({ user: "ana", node: "node1", highlights: [word], ignored: [] });
  expect([...hits, ...misses].filter((text) => attention.isMention({}, text))).toEqual(hits);
});

test("the index finds the same mentions as reading every message does", () => {
  const words = [
    "ana",
    "Ana,",
    "@ana",
    "/home/ana",
    "banana",
    "NCCL_X",
    "rack",
    "4",
    "过热",
    "c++",
    "\x1b[1mana",
    "é",
  ];
  const store = new SearchFixture();
  store.db.exec(
    "INSERT INTO logs (id, origin, born) VALUES ('aaaaaaaaaaaa', 'node2', 0); INSERT INTO threads (id, target, sender, creator) VALUES (1, '#ops', '', 'bob')",
  );
  const texts = fc
    .sample(fc.array(fc.constantFrom(...words), { maxLength: 3 }), { seed: 1, numRuns: 600 })
    .map((each) => each.join(" "));
  for (const text of texts.slice(0, 500)) store.add(text);
  for (const [index, text] of texts.slice(500).entries()) store.edit(index + 1, text);
  const shown = [...texts.slice(500), ...texts.slice(100, 500)];
  const find = (interests) => store.find(undefined, { criteria: { mentions: { interests } }, entries: 600 });
  for (const isIndexed of [false, true]) {
    if (isIndexed) store.index();
    for (const highlights of [[], ["nccl"], ["rack 4", "C++"], ["过热"], ["É"]]) {
      const interests = { user: "ana", node: "node1", highlights, ignored: [] };
      const attention = new Attention(interests);
      const expected = shown.flatMap((text, index) =>
        attention.isMention({}, text.replaceAll("\x1b[1m", "")) ? index + 1 : [],
      );
      expect(expected.length).toBeGreaterThan(50);
      expect(find(interests)).toEqual(expected);
    }
  }
});

test("mentions are names, highlight words and answers, and the list agrees with the counts", async () => {
  const [here, there] = (await startCluster(2)).nodes;
  const { user } = await here.call("status", {});
  const asked = await here.send("#ops", `${user} asks`);
  await untilStored(there, asked.id);
  const named = await there.send("#ops", `${user}: look`);
  await there.call("send", { to: "#ops", text: "an answer", replyTo: asked.id });
  await there.call("send", { to: "#jobs", text: "a title", title: `for ${user}` });
  await there.send("#jobs", "NCCL timed out");
  await there.send("#jobs", `/home/${user}/data`);
  const edited = await there.send("#jobs", `${user}, not any more`);
  await there.call("send", { to: "#jobs", text: "nobody", replace: edited.id });
  await there.call("delete", { id: (await there.send("#jobs", `${user}, deleted`)).id });
  // This much makes the daemon use its index.
  await sendAll(there, "#noise", numbered("x".repeat(1000), 1200));
  await untilRoom(here, "#noise", { messages: 1200 });

  const counts = async () => [(await roomOf(here, "#ops")).mentions, (await roomOf(here, "#jobs")).mentions];
  expect(await mentionsOf(here)).toEqual([`${user}: look`, "an answer", "a title"]);
  expect(await counts()).toEqual([2, 1]);
  await there.call("highlight", { add: ["Nccl"] });
  await until(
    async () =>
      (await mentionsOf(here)).length === 4 && (await here.call("status", {})).store.unindexed === 0,
  );
  expect(await mentionsOf(here)).toEqual([`${user}: look`, "an answer", "a title", "NCCL timed out"]);
  expect(await mentionsOf(here, { limit: 1, after: named.id })).toEqual(["an answer"]);
  expect(await counts()).toEqual([2, 2]);

  await here.call("mentions.read", { ids: [named.id] });
  await readAll(here, "#jobs");
  expect(await mentionsOf(here, { unread: true })).toEqual(["an answer"]);
  expect((await here.call("mentions", {})).messages.map(({ unread }) => unread)).toEqual([
    undefined,
    true,
    undefined,
    undefined,
  ]);
  expect(await roomOf(here, "#ops")).toMatchObject({ unread: 2, mentions: 1 });

  expect(await here.call("ignore", { add: ["NODE2"] })).toEqual({ senders: ["node2:"] });
  expect(await mentionsOf(here)).toEqual([]);
  expect(await roomOf(here, "#noise")).toMatchObject({ unread: 0, messages: 1200 });
  expect(await here.call("ignore", { remove: ["node2"] })).toEqual({ senders: [] });
  expect(await roomOf(here, "#noise")).toMatchObject({ unread: 1200 });

  expect(await codeOf(here.call("highlight", { add: ["fine", " "] }))).toBe("invalid");
  expect(await codeOf(here.call("highlight", { add: numbered("word", limits.highlightWords) }))).toBe(
    "limit",
  );
  expect(await here.call("highlight", { add: ["NCCL"] })).toEqual({ words: ["Nccl"] });
  expect(await here.call("highlight", { remove: ["nCCL"] })).toEqual({ words: [] });
});
