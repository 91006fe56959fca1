import { describe, expect, test } from "vitest";
import { canSwitchUser, startNode } from "../support/cluster.js";
import { startWithLogins, uids } from "./logins.js";
import { codeOf } from "./probes.js";

const textsOf = async (client, to?: string) =>
  (await client.call("history", { to })).messages.map(({ text }) => text);

describe.runIf(canSwitchUser || process.env.CI)("logins from a directory service", () => {
  test("mail, send and run reach a login that has an @ or a space", async () => {
    const node = await startWithLogins();
    for (const command of [
      ["mail", "-s", "mail", "cy@ad.example,ed fox@mail.example", "maya@ad.example zelda"],
      ["send", "cy@ad.example", "send"],
      ["send", "ed fox@node1", "send"],
      ["run", "--label", "job", "@ed fox", "--", "true"],
    ]) {
      expect((await node.run(command)).status, command.join(" ")).toBe(0);
    }
    const [cy, ed] = [
      await node.connect({ user: uids["cy@ad.example"] }),
      await node.connect({ user: uids["ed fox"] }),
    ];
    expect(await textsOf(cy, "cy@ad.example")).toEqual(["mail", "send"]);
    expect(await textsOf(ed, "@ed fox")).toEqual(["mail", "send", expect.stringMatching(/^done.*job$/)]);
    // Release 0.1.0 understands all of these, and knows ed fox by the same number.
    const stored = new Set((await node.history()).map(({ to }) => to));
    expect([...stored]).toEqual(["@cy@ad.example", "@54002", "@maya", "@zelda", "54002@node1"]);
    expect(await codeOf(node.send("@maya hello", "x"))).toBe("invalid");
    expect(await codeOf(node.send("nemo@ad.example", "x"))).toBe("unknown_node");

    for (const text of ["@cy请看一下", "\x1b[31m@cy\x1b[0m", "@cy.lee"]) await node.send("#ops", text);
    expect((await cy.call("rooms", {})).rooms).toContainEqual(
      expect.objectContaining({ name: "#ops", unread: 3, mentions: 2 }),
    );
  });

  test("a likely typo in a user's name is sent with a warning, which gives away no direct message", async () => {
    const node = await startWithLogins();
    await node.send("#ops", "first");
    await (await node.connect({ user: uids.maya })).send("#ops", "hello");
    await (await node.connect({ user: uids["cy@ad.example"] })).send("#dev", "hello");
    await (await node.connect({ user: uids.zelda })).send("@maya", "private");
    const likely = async (to: string) => (await node.send(to, "hi")).warning?.match(/Did you mean (.*)\?/)[1];
    for (const [to, user] of [
      ["@dee", "@DEE"],
      ["@cy", "@cy@ad.example"],
      ["mayaa@node1", "maya@node1"],
      ["@maya", undefined],
      ["@zeldaa", undefined],
      ["@stranger", undefined],
    ]) {
      expect(await likely(to), to).toBe(user);
    }
    const warned = {
      status: 0,
      stdout: "",
      stderr: expect.stringMatching(/^rdma-chat: .*Did you mean @maya\?\n$/),
    };
    expect(await node.run(["send", "@mayaa", "--lines"], { input: "one\ntwo\n" })).toMatchObject(warned);
    expect(await node.run(["send", "@mayaa", "three"])).toMatchObject(warned);
    expect(await node.texts("@mayaa")).toEqual(["one", "two", "three"]);
  });
});

test("an unknown node gets a suggestion only when one is close, and this node is not taken for another", async () => {
  const node = await startNode({ name: "gpu01" });
  const refusal = (to: string) =>
    node.send(to, "hi").catch(({ code, message }) => [code, /Did you mean (.*)\?/.exec(message)?.[1]]);
  expect(await refusal("storage17:")).toEqual(["unknown_node", undefined]);
  expect(await refusal("gpu02:")).toEqual(["unknown_node", undefined]);
  expect(await refusal("gup01:")).toEqual(["unknown_node", "gpu01"]);
});
