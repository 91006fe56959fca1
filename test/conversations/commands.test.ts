import { expect, test } from "vitest";
import { numbered, sendAll } from "../daemon/probes.js";
import { startCluster, startNode, until } from "../support/cluster.js";
import { untilStored } from "./support.js";

const linesOf = (stdout: string) => stdout.split("\n").filter(Boolean);
const jsonOf = async (node, ...args: string[]) => {
  const { status, stdout, stderr } = await node.run([...args, "--json"]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  return linesOf(stdout).map((line) => JSON.parse(line));
};
const textsOf = async (node, ...args: string[]) => (await jsonOf(node, ...args)).map(({ text }) => text);

test("a question, a reply, a reaction and a topic, from the shell", async () => {
  const [here, there] = (await startCluster(2)).nodes;
  const { user } = await here.call("status", {});
  const [asked] = await jsonOf(
    here,
    "send",
    "ops",
    "--title",
    "Rack\x1b[2J 4",
    "--tag",
    "heat",
    "--tag",
    "rack",
    "--wait",
    "who has it?",
  );
  const [answer] = await jsonOf(there, "send", "ops", "--reply", asked.id, "me");
  expect(await there.run(["react", asked.id, ":eyes:"])).toMatchObject({ status: 0, stdout: "" });
  await untilStored(here, asked.id, ({ reactions }) => reactions);
  const withoutTimes = async (...args: string[]) =>
    linesOf((await here.run(args)).stdout).map((line) => line.replace(/^\S+ \S+ /, ""));
  expect(await withoutTimes("history", "ops")).toEqual([
    `#ops ${user}@node1: Rack^[[2J 4`,
    "    | who has it?",
    "    tags: heat, rack",
    `    👀 ${user}@node2`,
    `#ops ${user}@node2 (reply to ${user}, ${asked.id}): me`,
  ]);
  expect((await withoutTimes("tail", "--all", "--reactions", "-c", "3")).at(-1)).toBe(
    `#ops ${user}@node2 reacted with 👀 on ${asked.id}`,
  );
  expect((await jsonOf(there, "react", asked.id, "👀", "--remove"))[0]).not.toHaveProperty("reactions");

  expect(await jsonOf(here, "mentions", "--unread", "--mark-read")).toMatchObject([
    { id: answer.id, unread: true },
  ]);
  expect(await jsonOf(here, "mentions", "--unread")).toEqual([]);
  expect(await textsOf(here, "mentions")).toEqual(["me"]);

  expect(await here.run(["topic", "ops"])).toMatchObject({ status: 0, stdout: "" });
  await here.run(["topic", "ops", "rack", "4", "\x1b[31m"]);
  await until(async () => (await there.run(["topic", "ops"])).stdout === "rack 4 ^[[31m\n");
  expect((await there.run(["rooms"])).stdout).toMatch(/#ops .* rack 4 \^\[\[31m/);
  await here.run(["topic", "ops", "--clear"]);
  expect((await jsonOf(here, "rooms")).map(({ topic }) => topic)).toEqual([null, null]);

  await here.run(["highlight", "add", "NCCL", "rack 4"]);
  expect((await here.run(["highlight"])).stdout).toBe("NCCL\nrack 4\n");
  expect(await jsonOf(here, "highlight", "remove", "nccl")).toEqual([{ word: "rack 4" }]);
  expect(await jsonOf(here, "ignore", "add", "monitor@gpu07")).toEqual([{ sender: "monitor@gpu07" }]);

  const refused = [
    [2, /is in #ops, so a reply/, "send", "#dev", "--reply", asked.id, "x"],
    [1, /There is no message/, "send", "ops", "--reply", "nothing", "x"],
    [2, /is not an emoji/, "react", asked.id, "zzzzzzzz"],
    [2, /at least one word/, "highlight", "add"],
    [2, /add or remove|add, remove|add\|remove/, "highlight", "nccl"],
    [2, /Only rooms and groups/, "topic", `@${user}`],
    [2, /at most 1024/, "send", "ops", "--title", "x".repeat(1025), "x"],
  ];
  for (const [status, stderr, ...args] of refused)
    expect(await here.run(args), args.join(" ")).toMatchObject({
      status,
      stderr: expect.stringMatching(stderr),
    });
});

test("history and tail take the same filters, and history counts what passes them", async () => {
  const node = await startNode();
  const client = await node.connect();
  const { user } = await node.call("status", {});
  await client.send("#ops", "fan 1 stopped", { level: "error" });
  await client.send("#ops", "fan 2 is slow", {
    level: "warn",
    file: { upload: await client.upload([Buffer.from("x")]), name: "log" },
  });
  await node.call("import", {
    to: "#ops",
    from: user,
    via: "east",
    key: "1",
    text: "fan 3 is far",
    level: "warn",
  });
  await client.send("#dev", "Fan 4 is fine");
  await sendAll(node, "#ops", numbered("noise", 2100));
  const cases = [
    [
      ["--level", "warn"],
      [1, 2, 3],
    ],
    [["--level", "error"], [1]],
    [
      ["--level", "warn", "--from", user],
      [1, 2],
    ],
    [
      ["--level", "warn", "--from", "nobody", "--from", "node1:"],
      [1, 2],
    ],
    [["--via", "east"], [3]],
    [["--from", `${user}/east`], [3]],
    [["--has-file"], [2]],
    [
      ["--match", "^fan [24]", "-i"],
      [2, 4],
    ],
  ];
  const numbers = (texts) => texts.map((text) => Number(text.split(" ")[1]));
  for (const [filter, expected] of cases) {
    const found = await Promise.all([
      textsOf(node, "history", ...filter),
      textsOf(node, "tail", "--all", "-c", `${expected.length}`, ...filter),
    ]);
    expect(found.map(numbers), filter.join(" ")).toEqual([expected, expected]);
  }
  expect(numbers(await textsOf(node, "history", "--in", "ops", "--match", "fan", "-n", "2"))).toEqual([2, 3]);
  expect(numbers(await textsOf(node, "history", "--search", "fan", "--level", "warn", "-n", "1"))).toEqual([
    3,
  ]);

  const { id } = await node.send("#ops", "fan 5 is fine");
  await client.send("#ops", "fan 5 stopped", { replace: id, level: "error" });
  expect(numbers(await textsOf(node, "history", "ops", "--level", "error"))).toEqual([1, 5]);
});
