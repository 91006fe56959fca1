import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { chatBin, spawnChat, startNode, tempDir, until } from "../support/cluster.js";
import { keys, openUi, Terminal } from "../support/terminal.js";

const node = await startNode();
const command = [process.execPath, chatBin, "--socket", node.socket];

function expectRestored({ screen }: Terminal) {
  expect(screen.buffer.type).toBe("normal");
  expect(screen.cursorShown).toBe(true);
  expect(screen.emulator.modes).toMatchObject({
    bracketedPasteMode: false,
    sendFocusMode: false,
    wraparoundMode: true,
  });
}

/** A shell with job control that, unlike bash, mends nothing in the terminal's modes. */
async function underShell() {
  const shell = new Terminal(["dash", "-i"], { env: { PS1: "sh$ ", ENV: undefined } });
  await shell.see("sh$");
  const modes = shell.stty("-g");
  shell.write(`sh -c 'echo pid $$; exec "$@"' - '${command.join("' '")}'\r`);
  await shell.see("#general>");
  expect(shell.stty("-g")).not.toBe(modes);
  return { shell, modes, pid: Number(/pid (\d+)/.exec(shell.output)?.[1]) };
}

test.each([
  ["/quit", 0],
  ["Ctrl-C twice", 0],
  ["SIGTERM", 143],
  ["SIGHUP", 129],
])("%s restores the terminal and exits %i", async (way, status) => {
  const { shell, modes, pid } = await underShell();
  if (way.startsWith("SIG")) process.kill(pid, way);
  else shell.write(way === "/quit" ? "/quit\r" : keys.ctrl("c").repeat(2));
  await shell.see(/sh\$$/m);
  expectRestored(shell);
  expect(shell.stty("-g")).toBe(modes);
  shell.write("echo status $?\r");
  await shell.see(`status ${status}`);
});

test("Ctrl-Z restores the terminal, and fg brings back the draft at the new size", async () => {
  const { shell, modes } = await underShell();
  shell.write(`my draft${keys.ctrl("z")}`);
  await shell.see("Stopped");
  expectRestored(shell);
  expect(shell.stty("-g")).toBe(modes);
  shell.resize(100, 30);
  await node.send("#general", "while stopped");
  shell.write("fg\r");
  await shell.see("while stopped", /#general> my draft$/);
  shell.write(keys.ctrl("w"));
  await shell.seeInput("my");
});

test("a crash restores the terminal before it says why", async () => {
  const fault = "--import=data:text/javascript,process.on('SIGUSR2',()=>{throw(Error('planted'))})";
  const ui = new Terminal([process.execPath, fault, ...command.slice(1)]);
  await ui.see("#general>");
  process.kill(ui.pid, "SIGUSR2");
  expect(await ui.exited).toBe(1);
  expectRestored(ui);
  expect(ui.screen.text).toContain("planted");
});

test("it ends with its terminal", async () => {
  const ui = await openUi(node);
  const { pid } = ui;
  await ui.hangUp();
  await until(async () => (await node.call("who", {})).people.length === 0);
  await until(() => !existsSync(`/proc/${pid}/fd/0`));
});

test("without a terminal it exits 2, and points to send and tail", async () => {
  const outcome = await spawnChat(["--socket", node.socket], { input: "" }).exited;
  expect(outcome).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(/send.*tail/) });
});

test.each([
  ["no daemon", ["--socket", `${tempDir()}/none.sock`], 3, "No daemon answers"],
  ["an unknown node", ["open", "node9:", "--socket", node.socket], 2, "node9"],
])("%s is an error on the ordinary screen", async (_, args, status, words) => {
  const ui = new Terminal([process.execPath, chatBin, ...args]);
  expect(await ui.exited).toBe(status);
  expect(ui.screen.text).toContain(words);
  expect(ui.output).not.toContain("\x1b[?1049h");
});

test("after SIGSTOP, fg sets the terminal up again", async () => {
  const { shell, modes, pid } = await underShell();
  shell.write("my draft");
  await shell.seeInput("my draft");
  process.kill(pid, "SIGSTOP");
  await shell.see("Stopped");
  shell.stty(modes.trim());
  shell.write("fg\r");
  await shell.see(/^ #general/, /#general> my draft$/);
  shell.write(keys.ctrl("w"));
  await shell.seeInput("my");
});
