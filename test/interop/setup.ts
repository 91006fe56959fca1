import { execFileSync } from "node:child_process";

export default function setup(): void {
  execFileSync("bash", ["test/interop/install.sh"], { stdio: "inherit" });
}
