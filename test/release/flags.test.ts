import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { expect, test } from "vitest";
import { newKey, tempDir } from "../support/cluster.js";
import { type Build, current, forEachRelease } from "./builds.js";
import { expectNamesKept } from "./names.js";

const unknownFlag = "--zz-unknown";
const wordsOf = (text: string) => text.match(/[\w-]+/g) ?? [];

/**
 * Gives the flags that a parser knows, without depending on its wording. Each of `usages` is a flag and
 * perhaps a value. Every command line ends with a flag that does not exist, so nothing is ever carried out,
 * and the parser complains about the first flag that it does not know.
 */
async function knownFlags(run, usages: string[][]): Promise<string[]> {
  const complaint = async (words) => {
    const { status, stderr } = await run([...words, unknownFlag]);
    expect(status, stderr).toBe(2);
    return stderr;
  };
  const plain = await complaint([]);
  expect(plain).toContain(unknownFlag);
  const opening = plain.slice(0, plain.indexOf(unknownFlag));
  if (usages.length === 0 || (await complaint(usages.flat())).startsWith(opening + unknownFlag)) {
    return usages.map(([flag]) => flag);
  }
  // Either a flag is gone, or the parser first objected to a value or a combination. Trying each alone tells which.
  const known: string[] = [];
  for (const [flag, ...value] of usages) {
    const text = await complaint([flag, ...value]);
    if (!text.startsWith(opening) || wordsOf(text.slice(opening.length))[0] !== flag) known.push(flag);
  }
  return known;
}

/** Gives a valid value for each of the daemon's settings, in two groups because some exclude each other. */
function sampleSettings() {
  const dir = tempDir();
  writeFileSync(join(dir, "key"), `${newKey()}\n`, { mode: 0o600 });
  writeFileSync(join(dir, "hosts"), "127.0.0.3\n");
  const places = { name: "sample", "state-dir": join(dir, "state"), socket: join(dir, "socket") };
  return [
    {
      ...places,
      listen: "127.0.0.1:7500",
      peer: "127.0.0.2:7501",
      "peers-file": join(dir, "hosts"),
      discover: true,
      "key-file": join(dir, "key"),
      transport: "rdma",
      tos: 96,
      retain: "90d",
      "retain-size": "2GiB",
      "retain-files": "3GiB",
      "import-user": "nobody",
      metrics: "127.0.0.1:9471",
      "log-level": "debug",
    },
    { ...places, "no-listen": true, insecure: true },
  ];
}

/** Gives the settings in force. `--check` only prints them, and opens no socket. */
async function check(build: Build, args: string[]) {
  const { status, stdout, stderr } = await build.exec("rdma-chatd", ["--check", ...args]);
  expect(status, stderr).toBe(0);
  return parse(stdout);
}

forEachRelease((release) => {
  const { commands } = release.internal("cli/table");
  const { commonOptions, choicesOf, operandsOf } = release.internal("cli/command");
  let overview;

  test.each(Object.keys(commands))("rdma-chat %s keeps its flags and their choices", async (name) => {
    const command = (await commands[name].load()).default;
    const run = (args) => current.exec("rdma-chat", [name, ...args]);
    overview ??= (await current.exec("rdma-chat", ["--help"])).stdout;
    const [help, shortHelp] = await Promise.all([run(["--help"]), run(["-h"])]);
    expect(help.status, help.stderr).toBe(0);
    expect(shortHelp).toEqual(help);
    // Some parsers answer with the overview when they do not know the command.
    expect(help.stdout).not.toBe(overview);

    const options = Object.entries({ ...commonOptions, ...command.options }).filter(
      ([long]) => long !== "help",
    );
    const usages = options.flatMap(([long, { short, value }]) =>
      [`--${long}`, ...(short ? [`-${short}`] : [])].map((flag) =>
        value ? [flag, choicesOf(value)?.[0] ?? "1"] : [flag],
      ),
    );
    expectNamesKept(
      usages.map(([flag]) => flag),
      await knownFlags(run, usages),
    );

    const placeholders = [
      ...options.map(([, { value }]) => value),
      ...operandsOf(command).map(({ name }) => name),
    ];
    const choices = placeholders.flatMap((placeholder) => choicesOf(placeholder ?? "") ?? []);
    expectNamesKept([name, ...choices], wordsOf(help.stdout));
  });

  test.each([
    ["rdma-chat", ["--version", "-V"], ["--help", "-h", "help"]],
    ["rdma-chatd", ["--version", "-V"], ["--help", "-h"]],
  ])("%s still gives its version and its help", async (program, versionWords, helpWords) => {
    for (const word of [...versionWords, ...helpWords]) {
      const { status, stdout } = await current.exec(program, [word]);
      expect(status, word).toBe(0);
      expect(stdout, word).toContain(versionWords.includes(word) ? current.manifest.version : "--socket");
    }
  });

  test("rdma-chatd keeps its flags", async () => {
    const { flagNames } = release.internal("daemon/config/flags");
    const samples = Object.assign({ config: "/dev/null" }, ...sampleSettings());
    const usages = flagNames
      .filter((name) => name !== "help" && name !== "version")
      .map((name) => [`--${name}`, ...((samples[name] ?? true) === true ? [] : [String(samples[name])])]);
    const run = (args) => current.exec("rdma-chatd", ["--check", ...args]);
    expectNamesKept(
      usages.map(([flag]) => flag),
      await knownFlags(run, usages),
    );
  });

  test("each setting means what it did, as a flag and as a key of the config file", async () => {
    const groups = sampleSettings();
    expectNamesKept(release.internal("daemon/config/options").optionNames, groups.flatMap(Object.keys));
    for (const settings of groups) {
      const file = join(tempDir(), "config.toml");
      writeFileSync(file, stringify(settings));
      const flags = Object.entries(settings).flatMap(([name, value]) =>
        value === true ? [`--${name}`] : [`--${name}`, String(value)],
      );
      const released = await check(release, ["--config", file]);
      expect(released.name).toBe("sample");
      expect(await check(current, ["--config", file])).toMatchObject(released);
      expect(await check(current, flags)).toMatchObject(released);
    }
  });
});
