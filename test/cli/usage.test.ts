import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commands, splitCommandName } from "../../src/cli/command-table.js";
import { parseInvocation } from "../../src/cli/invocation.js";
import { version } from "../../src/version.js";
import { spawnChat, tempDir } from "../support/cluster.js";
import { expectFailure, inTerminal, noDaemon, sh, silent } from "./shell.js";

const chat = (...args) => spawnChat(args, { input: "", env: { RDMA_CHAT_SOCKET: noDaemon.socket } }).exited;

test.each([
  ["snd ops hi", /no command "snd". Did you mean send\?/],
  ["search disk", /no command "search". Did you mean history --search WORDS\?/],
  ["constructor", /no command/],
  ["send ops hi --wiat", /Did you mean --wait\?/],
  ["send ops -hello", /Put -- before/],
  ["send ops -hh", /Put -- before/],
  ["send ops -x -- -h", /Unknown option "-x"/],
  ["send ops hi --\x1b[2J", /Unknown option "--\^\[\[2J"/],
  ["send ops hi --level \x1b[2J", /not "\^\[\[2J"/],
  ["send ops --once -- hi", /--once needs a value/],
  ["tail -ic", /--count needs a value/],
  ["tail -f", /always follows/],
  ["send ops hi --level loud", /info or warn or error/],
  ["send ops hi --once --wait", /--once needs a value/],
  ["send ops hi --wait=3", /takes no value/],
  ["send ops hi --timeout soon", /not a duration/],
  ["send ops hi --wait-for 0", /whole number/],
  ["send ops hi --lines", /takes no text/],
  ["send ops", /text is empty/],
  ["send ops --file /nonexistent/x", /no such file/],
  ["send ops --file /", /is a folder/],
  ["send a@b/c hi", /not a node name/],
  ["tail --match (", /regular expression/],
  ["tail -n 1 --since 1h", /do not go together/],
  ["history -n many", /whole number/],
  ["history ops dev", /does not expect the argument "dev"/],
  ["run ops true", /then --/],
  ["run ops --", /needs COMMAND/],
  ["peers --timeout 5", /--expect/],
  ["completion csh", /bash or zsh or fish/],
])("%j exits 2 without contacting a daemon", async (line, words) => {
  expectFailure(await chat(...line.split(" ")), 2, words);
});

test.each([
  "send ops hi",
  "tail",
  "history",
  "peers --expect 1",
  "rooms",
  "who",
  "status",
  "ping a",
  "get a",
  "delete a",
])("`%s` with no daemon exits 3 and names the socket", async (line) =>
  expectFailure(await chat(...line.split(" ")), 3, /absent\.sock.*\n.*rdma-chatd/),
);

test("--socket wins over the variable, also before the command", async () => {
  expectFailure(await chat("--socket", join(tempDir(), "other.sock"), "status"), 3, /other\.sock/);
});

test("send exits 2 if it has no text and stdin is a terminal", async () => {
  const { status, stdout } = await inTerminal(noDaemon, "rdma-chat send ops").exited;
  expect({ status, stdout }).toEqual({ status: 2, stdout: expect.stringContaining("no text to send") });
});

test("a command exits 1 if its output cannot be written", async () => {
  expectFailure(await sh(noDaemon, "rdma-chat --help >/dev/full"), 1, /Cannot write the output/);
});

test.each([
  ["send ops --level=warn hi", { operands: ["ops", "hi"], options: { level: "warn" } }],
  ["send ops hi --level warn --level error", { options: { level: "error" } }],
  ["send ops hi --once=--wait", { options: { once: "--wait" } }],
  ["send ops hi --once -h", { options: { once: "-h" } }],
  ["send ops -- -5 --help --", { operands: ["ops", "-5", "--help", "--"], operandsBeforeDashes: 1 }],
  ["tail -ic5 --from a --from b", { options: { "ignore-case": true, count: "5", from: ["a", "b"] } }],
  ["--json --socket /x status", { options: { json: true }, daemon: { socket: "/x" } }],
  ["run ops --tail 1 -- make --tail 2", { operands: ["ops", "make", "--tail", "2"], options: { tail: "1" } }],
])("`%s` is parsed as it reads", async (line, invocation) => {
  const { name, rest } = splitCommandName(line.split(" "));
  expect(parseInvocation(name, (await commands[name].load()).default, rest)).toMatchObject(invocation);
});

test("--help names every command, and fits in 80 columns and 24 rows with a prompt", async () => {
  const lines = (await chat("--help")).stdout.trimEnd().split("\n");
  const listed = lines.flatMap((line) => /^ {2}[A-Z].* {2}([a-z, -]+)$/.exec(line)?.[1].split(", ") ?? []);
  expect(listed).toEqual(Object.keys(commands));
  expect(lines.length).toBeLessThan(24);
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
});

test("help describes every command, and a command's help has examples", async () => {
  const { stdout } = await chat("help");
  for (const name of Object.keys(commands)) expect(stdout).toContain(`\n  ${name} `);
  expect((await chat("help", "send")).stdout).toMatch(
    /^Usage: rdma-chat send .*--wait-for.*Examples:\n {2}rdma-chat send/s,
  );
  expect((await chat("--version")).stdout).toBe(`${version}\n`);
});

test.each(Object.keys(commands))(
  "the examples of %s parse, and the manual has it and its options",
  async (name) => {
    const command = (await commands[name].load()).default;
    const examples = command.examples.flatMap(
      (line) =>
        new RegExp(`rdma-chat ${name}\\b([^|>)#&;]*)`).exec(line.replace(/'.*?'|".*?"/g, "word"))?.[1] ?? [],
    );
    expect(examples).not.toEqual([]);
    for (const words of examples) parseInvocation(name, command, words.split(" ").filter(Boolean));

    const page = readFileSync(new URL("../../docs/commands.md", import.meta.url), "utf8");
    expect(page).toMatch(new RegExp(`\`${name}[\` ]`));
    const section = page.split("\n## ").find((text) => text.split("\n")[0].split(", ").includes(name));
    for (const option of section ? Object.keys(command.options) : [])
      expect(section).toContain(`--${option}`);
  },
);

test("keygen makes a private key of 32 bytes, and never overwrites", async () => {
  const file = join(tempDir(), "new", "cluster.key");
  expect(await chat("keygen", file)).toEqual(silent);
  const key = readFileSync(file, "utf8");
  expect(Buffer.from(key, "base64")).toHaveLength(32);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expectFailure(await chat("keygen", file), 2, /never overwritten/);
  expect(readFileSync(file, "utf8")).toBe(key);
});
