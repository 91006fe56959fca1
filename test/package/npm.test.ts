import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { expectChat, expectLibraries, expectRdmaAddon, freshClone, shell, tryShell } from "./installation.js";

const sources = { tarball: "", "git URL": "" };

beforeAll(async () => {
  // In a copy, because packing builds dist/ anew.
  const clone = await freshClone();
  const name = await shell(
    `git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm all
    ln -s '${resolve("node_modules")}' .; npm pack --silent`,
    clone,
  );
  sources.tarball = join(clone, name.trim());
  sources["git URL"] = `git+file://${clone}`;
});

function emptyProject(manifest = {}) {
  const folder = tempDir();
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  return folder;
}

test.each([
  ["tarball", /install scripts/],
  ["git URL", /not built yet/],
])(
  "from a %s with install scripts off, the first run names the command that mends it",
  async (source, cause) => {
    const project = emptyProject();
    await shell(`npm install --ignore-scripts ${sources[source]}`, project);
    const { status, stderr } = await tryShell("node_modules/.bin/rdma-chatd --state-dir state", project);
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(cause) });

    await shell(/npm run setup .*/.exec(stderr)[0], project, { npm_config_ignore_scripts: "true" });
    const { socket } = await expectChat(join(project, "node_modules/.bin"));
    await expectLibraries(project, socket);
  },
);

test("without RDMA's development files, a global install gives a TCP daemon that says how to add RDMA", async () => {
  const { tarball } = sources;
  const prefix = tempDir();
  // The headers are hidden from this one command, in a mount namespace of its own.
  await shell(
    `unshare --map-root-user --mount sh -ec 'mount -t tmpfs none /usr/include/rdma
      npm install --global --prefix ${prefix} --allow-scripts=better-sqlite3,file:${tarball} ${tarball}'`,
    prefix,
  );
  const { peer } = await expectChat(join(prefix, "bin"));
  expect(peer).toMatchObject({ transport: "tcp", error: expect.stringContaining("librdmacm-dev") });

  await shell(/`(npm run .*?)`/.exec(peer.error)[1], prefix);
  const script = 'import("rdma-chat/rdma").then((rdma) => console.log(JSON.stringify(rdma.availability())))';
  expectRdmaAddon(JSON.parse(await shell(`node -e '${script}'`, join(prefix, "lib"))));
});

test("a git URL installs both programs and both libraries", async () => {
  const url = sources["git URL"];
  const project = emptyProject({ allowScripts: { "better-sqlite3": true, [url]: true } });
  await shell(`npm install ${url}`, project);
  const { socket } = await expectChat(join(project, "node_modules/.bin"));
  await expectLibraries(project, socket);
});
