import { realpathSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { freePort } from "../support/ports.js";
import { Program } from "../support/program.js";

/** As in a user's shell: without what `npm test` adds, and with SQLite from ccache, never from a download. */
export const shellEnv = {
  ...Object.fromEntries(
    Object.keys(process.env)
      .filter((name) =>
        /^(npm_(package|lifecycle)_.*|npm_config_(local_)?prefix|NODE_ENV|GIT_.*)$/.test(name),
      )
      .map((name) => [name, undefined]),
  ),
  PATH: [
    "/usr/lib/ccache",
    ...process.env.PATH.split(":").filter((path) => !/node_modules\/\.bin/.test(path)),
  ].join(":"),
  npm_config_build_from_source: "true",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

export function tryShell(script: string, cwd: string, env = {}) {
  return new Program("bash", ["-ec", script], { cwd, input: "", env: { ...shellEnv, ...env } }).exited;
}

/** Runs a script that has to succeed, and returns its stdout. */
export async function shell(script: string, cwd: string, env = {}) {
  const { status, stdout, stderr } = await tryShell(script, cwd, env);
  expect(status, `${script}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

export async function freshClone() {
  const folder = tempDir();
  await shell(`bash scripts/copy-sources.sh ${folder}`, ".");
  return folder;
}

/**
 * Starts two daemons from the programs in `bin`, and sends a message from one to the other.
 * `runner` is a command line that runs each program somewhere else, with `folder` as its working folder.
 */
export async function expectChat(bin: string, env = {}, { folder = tempDir(), runner = [] } = {}) {
  const start = (program: string, words: string) => {
    const [command, ...args] = [...runner, join(bin, program), ...words.split(" ")];
    return new Program(command, args, { cwd: folder, env });
  };
  const chat = async (words: string) => {
    const { status, stdout, stderr } = await start("rdma-chat", words).exited;
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    return stdout;
  };
  await chat("keygen key");
  const [one, two] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const daemons = [
    start("rdma-chatd", `--name one --state-dir one --key-file key --listen ${one}`),
    start("rdma-chatd", `--name two --state-dir two --key-file key --listen ${two} --peer ${one}`),
  ];
  for (const daemon of daemons) await daemon.waitFor(/"event":"ready"/);
  await chat("--socket one/daemon.sock send --wait general Grüße");
  const message = JSON.parse(await chat("--socket two/daemon.sock history --json"));
  expect(message).toMatchObject({ from: expect.stringMatching(/@one$/), text: "Grüße" });
  const peer = JSON.parse(await chat("--socket two/daemon.sock peers --json"));
  return { socket: join(folder, "two/daemon.sock"), peer };
}

const consumer = `
import { connect } from "rdma-chat";
import { availability, createServer } from "rdma-chat/rdma";

const client = await connect({ socket: process.argv[2] });
const message = await client.send("#general", "typed");
// @ts-expect-error: with its types missing, the client would take anything
() => client.call("no such method", {});
// @ts-expect-error: and so would the server
() => createServer().noSuchMethod();
console.log(JSON.stringify({ text: message.text, rdma: availability() }));
client.close();
`;

/** Compiles and runs a strict TypeScript program in `project` that uses both entry points. */
export async function expectLibraries(project: string, socket: string) {
  writeFileSync(join(project, "consumer.mts"), consumer);
  const types = `--types node --typeRoots '${realpathSync("node_modules/@types")}'`;
  await shell(
    `'${resolve("node_modules/.bin/tsc")}' --strict --module nodenext ${types} consumer.mts`,
    project,
  );
  const { text, rdma } = JSON.parse(await shell(`node consumer.mjs ${socket}`, project));
  expect(text).toBe("typed");
  expectRdmaAddon(rdma);
}

/** Only a loaded addon can tell whether there is a device. */
export function expectRdmaAddon(availability) {
  expect(availability.ok || availability.code).toBeOneOf([true, "ENODEV"]);
}
