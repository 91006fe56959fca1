import { spawnSync } from "node:child_process";

/** Tests run the programs from dist/, so it has to be current. Type errors are `npm run typecheck`'s to fail on. */
export default function build() {
  spawnSync("node_modules/.bin/tsc", { stdio: "inherit" });
  spawnSync("node_modules/.bin/rolldown", ["-c"], { stdio: ["ignore", "ignore", "inherit"] });
}
