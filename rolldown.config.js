import { relative, resolve } from "node:path";
import { defineConfig } from "rolldown";

/** Commander loads node:child_process for external subcommands. We have none, and it is slow to load. */
const withoutChildProcess = {
  name: "without-child-process",
  resolveId: (id, importer) =>
    id === "node:child_process" && importer?.includes("/commander/") ? "\0unused" : null,
  load: (id) => (id === "\0unused" ? "module.exports = {};" : null),
};

// Scripts call `send` in loops, and loading its ES modules and packages takes longer than starting Node.
// So tsc's output for `send` is also packed as CommonJS, together with the packages that it uses.
const send = defineConfig({
  input: "dist/src/cli/main.js",
  platform: "node",
  // The other commands never run from this copy. The schemas need zod, and load only to explain an error.
  external: (id, importer) =>
    id.endsWith("/protocol/api/methods.js") ||
    (importer?.endsWith("/cli/command-table.js") && id.includes("/commands/") && !id.endsWith("/send.js")),
  plugins: [withoutChildProcess],
  output: {
    dir: "dist/src/packed-send",
    format: "cjs",
    strict: true,
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
    // Each file costs a look-up and a read, so the code that every send runs is kept together.
    codeSplitting: { groups: [{ name: "send", test: /\/(commands\/send|invocation)\.js$/ }] },
  },
});

/** Modules find worker scripts and programs relative to themselves, so a packed module keeps the URL that tsc gave it. */
const keepModuleUrls = (dir) => ({
  name: "keep-module-urls",
  transform(code, id) {
    if (!id.startsWith(resolve("dist/src")) || !code.includes("import.meta.url")) return null;
    const original = `new URL(${JSON.stringify(relative(dir, id))}, import.meta.url).href`;
    return code.replaceAll("import.meta.url", original);
  },
});

// Finding and linking hundreds of modules is most of a program's start, and more so on a network file system.
const packed = (input, dir) =>
  defineConfig({
    input,
    platform: "node",
    // SQLite has an addon. The packages that parse network input stay apart, so that updating them takes effect.
    external: /^(better-sqlite3|express|ws|undici|postal-mime|@nats-io\/.*|react-devtools-core)$/,
    plugins: [keepModuleUrls(dir)],
    // The names stay the same from build to build, because a running program may load a part after an upgrade.
    output: { dir, chunkFileNames: "[name].js", minifyInternalExports: false, keepNames: true },
  });

export default [
  send,
  packed("dist/src/cli/main.js", "dist/src/packed-cli"),
  packed("dist/src/daemon/main.js", "dist/src/packed-daemon"),
];
