import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";

/** What a command that was given `folder` as its TMPDIR has left: its files there, and its descendants. */
export function leftoversIn(folder: string): string[] {
  const search = 'grep -lszFx "TMPDIR=$0" /proc/[0-9]*/environ';
  const { stdout } = spawnSync("sh", ["-c", search, folder], { encoding: "utf8" });
  // npm has Node keep a cache there.
  const files = readdirSync(folder).filter((name) => name !== "node-compile-cache");
  return [...files, ...stdout.split("\n").filter(Boolean)];
}
