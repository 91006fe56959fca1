import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCluster, tempDir } from "../support/cluster.js";
import { inTerminal, launch, noDaemon, sh } from "./shell.js";

let node;
beforeAll(async () => {
  [node] = (await startCluster(2)).nodes;
  for (const room of ["#operations", "#x$(id)", "#x;y"]) await node.send(room, "hi");
});

const cases = [
  ["hist", "history"],
  ["send oper", "send operations"],
  ["send node2", "send node2:"],
  ["send bob@node2", "send bob@node2"],
  ["send ops --lev", "send ops --level"],
  ["send ops --level=w", "send ops --level=warn"],
  ["send ops --file rep", "send ops --file report.txt"],
  ["tail -n 5 \\#oper", "tail -n 5 #operations"],
  ["ping node2", "ping node2"],
];

function folder() {
  const cwd = tempDir();
  writeFileSync(join(cwd, "report.txt"), "");
  return cwd;
}

test.each([
  ["bash", "bash --norc -i", "true"],
  ["zsh", "zsh -f -i", "autoload compinit; compinit -u -D"],
])("Tab completes commands, options, rooms, nodes and files in %s", async (shell, program, setUp) => {
  const cwd = folder();
  const terminal = inTerminal(node, program, { cwd, env: { HOME: cwd } });
  const type = (keys) => terminal.child.stdin.write(keys);
  type(`${setUp}; source <(rdma-chat completion ${shell}); rdma-chat() { echo "<$*>"; }; echo "<"ready">"\n`);
  await terminal.waitFor(/<ready>/);
  for (const [index, [typed, completed]] of cases.entries()) {
    // The number is a word of its own only if completion added the space.
    type(`rdma-chat ${typed}\t${index}\n`);
    const [, line] = await terminal.waitFor(new RegExp(`<([^<>]*)${index}>`));
    expect(line).toBe(`${completed} `);
  }
});

test("fish completes the same", async () => {
  const cwd = folder();
  const script = 'rdma-chat completion fish | source; for line in $argv; complete -C "rdma-chat $line"; end';
  const words = ["fish", "--no-config", "-c", script, ...cases.map(([typed]) => typed)];
  const { stdout } = await launch(node, words, { cwd, input: "", env: { HOME: cwd } }).exited;
  expect(stdout.match(/^[^\t\n]+/gm)).toEqual(cases.map(([, completed]) => completed.split(" ").at(-1)));
});

test("a room whose name means something to a shell is never offered", async () => {
  expect((await node.run(["__complete", "send", ""])).stdout).toBe(
    "words\ngeneral\noperations\nnode1:\nnode2:\n",
  );
});

test("with no daemon there are no names, and no error", async () => {
  expect(await sh(noDaemon, "rdma-chat __complete send ''")).toMatchObject({
    status: 0,
    stdout: "words\n",
    stderr: "",
  });
});
