import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseConfigFile } from "../../src/daemon/config/config-file.js";
import { describeConfig } from "../../src/daemon/config/describe.js";
import { optionNames } from "../../src/daemon/config/options.js";
import { limits } from "../../src/limits.js";
import { tempDir } from "../support/cleanup.js";
import { fileWith, load, loadToml, savedAs } from "./files.js";

const key = Buffer.alloc(32, 1).toString("base64");
const clean = `name = "login1"
peer = ["gpu[01-02]", "[fd00::7]:7500"]
listen = "ib0"
insecure = true
transport = "rdma"
tos = 106
retain = 90
retain-size = "1.5GiB"
`;
const flags =
  "--name login1 --peer gpu[01-02] --peer [fd00::7]:7500 --listen ib0 --insecure --transport rdma --tos 106 --retain 90s --retain-size 1536MiB";

test.each([
  ["nothing odd", (text) => text],
  ["values in upper case", (text) => text.replace(/login1|gpu|rdma|GiB/g, (word) => word.toUpperCase())],
  ["spaces inside quotes", (text) => text.replace(/"(.*?)"/g, '" $1 "')],
  ...savedAs,
])("a config file with %s means what the flags mean", async (_, save) => {
  expect((await loadToml(save(clean))).settings).toEqual((await load(flags.split(" "))).settings);
});

test("a flag replaces the file's value, and a setting that conflicts with it", async () => {
  const keyFile = fileWith(key);
  const { settings } = await loadToml(clean, "--peer", "other", "--no-listen", "--key-file", keyFile);
  expect(settings).toMatchObject({
    node: "login1",
    peers: [{ host: "other" }],
    listen: [],
    security: { mode: "key" },
  });
  const back = await loadToml(`no-listen = true\nkey-file = "${keyFile}"`, "--listen", "ib1", "--insecure");
  expect(back.settings).toMatchObject({ listen: [{ host: "ib1" }], security: { mode: "insecure" } });
});

test("the default file is read if it is there, and its paths start at its folder", async () => {
  const dir = tempDir();
  fileWith('peers-file = "hosts"\nstate-dir = "~/chat"\ninsecure = true', { dir, name: "config.toml" });
  fileWith("gpu01", { dir, name: "hosts" });
  expect((await load([], dir)).settings).toMatchObject({
    peers: [{ host: "gpu01" }],
    stateDir: join(homedir(), "chat"),
  });
});

test.each([
  ['peers = "a"', 'Unknown key "peers". Did you mean peer?'],
  ['KEY_FILE = "a"', 'Unknown key "KEY_FILE". Did you mean key-file?'],
  ["toString = 1", 'Unknown key "toString"'],
  ["detach = true", "detach cannot be set in this file"],
  ['[daemon]\npeer = "a"', 'This file has no sections: remove "[daemon]"'],
  ["peer = gpu01", 'Text needs quotes: write peer = "gpu01"'],
  ["retain = 30d", 'Text needs quotes: write retain = "30d"'],
  ['peer: "a"', 'Write peer = "value"'],
  ["insecure", "Write insecure = true"],
  ["insecure = True", "Write insecure = true or insecure = false"],
  ['insecure = "false"', "insecure takes true or false"],
  ["peer = “a”", "It has curly quotes"],
  ['peer\u00a0= "a"', "It has a no-break space"],
  ['--peer "a"', "A key has no dashes in front"],
  ["; note", "A comment starts with #"],
  ["```toml", "This is a code fence"],
  ['name = "b"', "A key may appear only once"],
  ['transport = ["tcp"]', "transport takes one string"],
  ['peer = [["a"]]', "peer takes a string or a list"],
  ['peer = "gpu[2-1]"', 'peer: "gpu[2-1]" has the range 2-1'],
  [`peer = ${"[".repeat(100_000)}`, "This is not TOML"],
])("the mistake %.30j is reported with its line and its cause", async (line, cause) => {
  await expect(loadToml(`name = "a"\n${line}\n`)).rejects.toThrow(`config.toml:2: ${cause}`);
});

test("a key file given as the config is not shown", async () => {
  const { message } = await loadToml(`${key}\n`).catch((error) => error);
  expect(message).toContain("config.toml:1");
  expect(message).not.toContain(key.slice(0, 16));
});

test("a missing file, a folder and a huge file are refused", async () => {
  await expect(load(["--config", join(tempDir(), "none")])).rejects.toThrow(/none: no such file/);
  await expect(load(["--config", tempDir()])).rejects.toThrow(/it is a folder/);
  await expect(loadToml(Buffer.alloc(limits.configFileBytes + 1, "#"))).rejects.toThrow(/larger than 16 MiB/);
});

test.each([
  ["no key", ""],
  ["no encryption", flags],
  [
    "a key",
    "--peer a,b,c,d --metrics [::1]:9 --import-user CORP\\al --retain 1500ms --retain-size 1001 --key-file",
  ],
])("what --check prints with %s is a config for the same settings", async (_, line) => {
  const args = line.split(" ").filter(Boolean);
  const config = await load(line.endsWith("--key-file") ? [...args, fileWith(key)] : args);
  const printed = describeConfig(config);
  expect({ ...(await loadToml(printed)), files: null }).toEqual({ ...config, files: null });
  expect(printed).not.toContain(key);
});

const example = readFileSync("systemd/config.toml", "utf8");

test("the example sets nothing, and shows every setting with a value that works", () => {
  expect(parseConfigFile(example, "example")).toEqual({});
  const shown = example
    .match(/(?<=^#)\S.*/gm)
    .flatMap((line) => Object.keys(parseConfigFile(line, "example")));
  expect(shown.toSorted()).toEqual(optionNames.toSorted());
});

test("the defaults that the example states are the real ones", async () => {
  const stated = [...example.matchAll(/Default: (.*)\n#(\S+)/g)].map(
    ([, value, name]) => `${name} = ${value}`,
  );
  const keyed = await load(["--key-file", fileWith(key)]);
  expect(stated).toHaveLength(11);
  expect(describeConfig(keyed).split("\n")).toEqual(expect.arrayContaining(stated));
});

test("the manual has a row for every setting", () => {
  const manual = readFileSync("docs/configuration.md", "utf8");
  expect(optionNames.filter((name) => !manual.includes(`\n| \`${name}\` |`))).toEqual([]);
});
