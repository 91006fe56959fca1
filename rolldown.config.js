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
export default defineConfig({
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
