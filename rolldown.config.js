import { defineConfig } from "rolldown";

// Scripts call `send` in loops, and loading its twenty ES modules takes about as long as Node's own start.
// So it is also packed as CommonJS, from what tsc made.
export default defineConfig({
  input: "dist/src/cli/main.js",
  platform: "node",
  external: (id, importer) => importer?.endsWith("/cli/command-table.js") && !id.endsWith("/send.js"),
  output: {
    dir: "dist/src/packed-send",
    format: "cjs",
    strict: true,
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
  },
});
