import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { lab } from "../support/lab.js";

const reference = readFileSync("docs/library.md", "utf8");
const examples = [...reference.matchAll(/```js\n(\/\/ (\S+)\n.*?)```\s+```text\n(.*?)```/gs)];

test("the reference's examples print what it says, and exit by themselves", async () => {
  expect(examples.map(([, , name]) => name)).toEqual(["shout.mjs", "peek.mjs"]);
  const runs = examples.map(async ([, source, name, stdout], index) => {
    const guest = lab.guests[index];
    const folder = await guest.tempDir();
    const install = `mkdir ${folder}/node_modules && ln -s "$PWD" ${folder}/node_modules/rdma-chat`;
    const command = `${install} && cd ${folder} && cat >${name} && node ${name} ${guest.address}`;
    expect(await guest.exec(command, { input: source })).toEqual({ status: 0, stdout, stderr: "" });
  });
  await Promise.all(runs);
});
